/*
 * Gestures, compiled to primitive events. Nothing here does I/O, so a call is checked whole before any of it
 * is sent. A gesture lets go of what it pressed, and leaves held what was held before it.
 */
#pragma once

#include "confined/tools/core/screen_area.h"

struct plan {
    struct batch batch;
    struct input_state state; /* as the batch leaves it */
    struct screen_area area;  /* that points are given in */
    int64_t paused_ms;

    /* What the result is to hold. */
    bool wants_position, wants_picture;
    struct screen_area picture;
};

void plan_move(struct plan *plan, struct point to);
void plan_button(struct plan *plan, enum button button, bool down);
void plan_click(struct plan *plan, enum button button, int count);
void plan_drag(struct plan *plan, const struct point *path, size_t count, enum button button,
               int milliseconds);
void plan_wheel(struct plan *plan, struct point delta);
void plan_pause(struct plan *plan, int milliseconds);
/* `text` is UTF-8. */
void plan_type(struct plan *plan, const char *text, size_t length);

/* Presses those of the keys that are not held, and returns them. */
struct chord plan_hold(struct plan *plan, const struct chord *chord);
void plan_release(struct plan *plan, const struct chord *chord);
void plan_release_all_keys(struct plan *plan);
void plan_press(struct plan *plan, const struct chord *chord);

/*
 * Adds a tool's events to the plan. `arguments` have passed the tool's row of the operation table, and have
 * its defaults. After a failure the plan is fit only for clearing.
 */
int gesture_compile(const char *tool, const json_t *arguments, struct plan *plan, struct error *err);
/* The same for Anthropic's and OpenAI's computer-use actions: one, a batch in `actions`, or a whole call. */
int action_compile(const json_t *action, struct plan *plan, struct error *err);
