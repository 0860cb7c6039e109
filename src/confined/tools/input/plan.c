#include "confined/tools/input/plan.h"

#include "lib/base/text.h"

#include <math.h>
#include <sys/param.h>

enum {
    DRAG_STEPS_MIN = 5, /* programs tell a drag from a click by the moves on the way */
    DRAG_STEP_MS = 50,
};

static void add(struct plan *plan, struct input_event event)
{
    input_apply(&plan->state, &event);
    batch_add(&plan->batch, event);
}

void plan_move(struct plan *plan, struct point to)
{
    add(plan, (struct input_event){INPUT_MOVE, .to = to});
}

void plan_button(struct plan *plan, enum button button, bool down)
{
    struct input_event event = {INPUT_BUTTON, down, 1, .button = button};
    if (!down || !input_holds(&plan->state, &event))
        add(plan, event);
}

void plan_click(struct plan *plan, enum button button, int count)
{
    if (plan->state.buttons & 1U << button) /* it cannot go down again before it has come up */
        plan_button(plan, button, false);
    for (int clicks = 1; clicks <= count; clicks++) {
        add(plan, (struct input_event){INPUT_BUTTON, true, clicks, .button = button});
        add(plan, (struct input_event){INPUT_BUTTON, false, clicks, .button = button});
    }
}

static int between(int from, int to, int step, int steps)
{
    return from + (int)lround((double)(to - from) * step / steps);
}

void plan_drag(struct plan *plan, const struct point *path, size_t count, enum button button,
               int milliseconds)
{
    int legs = (int)count - 1;
    int steps = howmany(MAX(DRAG_STEPS_MIN, milliseconds / DRAG_STEP_MS), legs), elapsed = 0;
    plan_move(plan, path[0]);
    plan_button(plan, button, true);
    for (int leg = 0; leg < legs; leg++) {
        for (int step = 1; step <= steps; step++) {
            int due = between(0, milliseconds, leg * steps + step, legs * steps);
            plan_pause(plan, due - elapsed);
            elapsed = due;
            plan_move(plan, (struct point){between(path[leg].x, path[leg + 1].x, step, steps),
                                           between(path[leg].y, path[leg + 1].y, step, steps)});
        }
    }
    plan_button(plan, button, false);
}

void plan_wheel(struct plan *plan, struct point delta)
{
    if (delta.x != 0 || delta.y != 0)
        add(plan, (struct input_event){INPUT_WHEEL, .delta = delta});
}

void plan_pause(struct plan *plan, int milliseconds)
{
    plan->paused_ms += milliseconds;
    if (milliseconds > 0)
        add(plan, (struct input_event){INPUT_PAUSE, .milliseconds = milliseconds});
}

static void add_key(struct plan *plan, const struct key *key, bool down)
{
    add(plan, (struct input_event){INPUT_KEY, down, .key = key});
}

static bool is_held(const struct plan *plan, const struct key *key)
{
    return plan->state.keys[key_index(key)];
}

/* A key that is held repeats, and stays held. */
static void tap(struct plan *plan, const struct key *key)
{
    bool held = is_held(plan, key);
    add_key(plan, key, true);
    if (!held)
        add_key(plan, key, false);
}

void plan_type(struct plan *plan, const char *text, size_t length)
{
    bool shift_was_held = input_modifiers(&plan->state) & MODIFIER_SHIFT, shift_is_ours = false;
    uint32_t character = 0, previous = 0;
    for (size_t at = 0, size; at < length && (size = utf8_decode(text + at, length - at, &character));
         at += size, previous = character) {
        if (character == '\n' && previous == '\r')
            continue;
        bool shifted = false;
        const struct key *key = key_for_character(character, &shifted);
        if (!shift_was_held && shifted != shift_is_ours) {
            add_key(plan, key_shift(), shifted);
            shift_is_ours = shifted;
        }
        if (key)
            tap(plan, key);
        else
            add(plan, (struct input_event){INPUT_TEXT, .character = character});
    }
    if (shift_is_ours)
        add_key(plan, key_shift(), false);
}

struct chord plan_hold(struct plan *plan, const struct chord *chord)
{
    struct chord pressed = {0};
    for (size_t i = 0; i < chord->count; i++) {
        if (is_held(plan, chord->keys[i]))
            continue;
        add_key(plan, chord->keys[i], true);
        pressed.keys[pressed.count++] = chord->keys[i];
    }
    return pressed;
}

void plan_release(struct plan *plan, const struct chord *chord)
{
    for (size_t i = chord->count; i-- > 0;)
        add_key(plan, chord->keys[i], false);
}

/* Backwards, as the modifiers lead the table. */
void plan_release_all_keys(struct plan *plan)
{
    for (size_t i = KEY_COUNT_MAX; i-- > 0;)
        if (plan->state.keys[i])
            add_key(plan, key_at(i), false);
}

void plan_press(struct plan *plan, const struct chord *chord)
{
    if (chord->count == 0)
        return;
    struct chord leading = *chord;
    const struct key *last = leading.keys[--leading.count];
    struct chord pressed = plan_hold(plan, &leading);
    tap(plan, last);
    plan_release(plan, &pressed);
}
