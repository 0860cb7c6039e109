/* The primitive events that every input tool is made of, and what they leave held. */
#pragma once

#include "confined/tools/input/keys.h"

struct point {
    int x, y;
};

enum button {
    BUTTON_LEFT,
    BUTTON_RIGHT,
    BUTTON_MIDDLE,
    BUTTON_BACK,
    BUTTON_FORWARD,
    BUTTON_COUNT,
};
extern const char *const button_names[BUTTON_COUNT];

enum {
    NOTCH_PIXELS = 120 /* how far one notch of the wheel scrolls */
};

enum input_kind {
    INPUT_MOVE,
    INPUT_BUTTON,
    INPUT_WHEEL,
    INPUT_KEY,
    INPUT_TEXT,
    INPUT_PAUSE,
};

struct input_event {
    enum input_kind kind;
    bool down;  /* of a button or key */
    int clicks; /* of a button: 2 in the second click of a double click */
    union {
        struct point to;    /* a move */
        struct point delta; /* the wheel, in pixels to the right and down */
        enum button button;
        const struct key *key;
        uint32_t character; /* text: one that no key types */
        int milliseconds;   /* a pause */
    };
};

/* Zero-initialise it. */
struct batch {
    struct input_event *events;
    size_t count, capacity;
};

void batch_add(struct batch *batch, struct input_event event);
void batch_clear(struct batch *batch);
#define AUTO_BATCH __attribute__((cleanup(batch_clear)))

struct input_state {
    struct point pointer;
    unsigned buttons;         /* 1 << button, which is also how the DOM numbers them */
    bool keys[KEY_COUNT_MAX]; /* by key_index() */
};

bool input_is_release(const struct input_event *event);
/* Whether the event is of a key or button that is held. */
bool input_holds(const struct input_state *state, const struct input_event *event);
void input_apply(struct input_state *state, const struct input_event *event);
unsigned input_modifiers(const struct input_state *state);

/* Adds a release for all that `batch` presses and that was not held `before`, wherever it was cut short. */
void batch_undo(const struct batch *batch, const struct input_state *before, struct batch *releases);
void batch_release_all(const struct input_state *held, struct batch *releases);
