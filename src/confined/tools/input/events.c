#include "confined/tools/input/events.h"

const char *const button_names[BUTTON_COUNT] = {"left", "right", "middle", "back", "forward"};

void batch_add(struct batch *batch, struct input_event event)
{
    if (batch->count == batch->capacity) {
        batch->capacity = batch->capacity * 2 + 8;
        batch->events = xrealloc(batch->events, batch->capacity * sizeof(event));
    }
    batch->events[batch->count++] = event;
}

void batch_clear(struct batch *batch)
{
    free(batch->events);
    *batch = (struct batch){0};
}

bool input_is_release(const struct input_event *event)
{
    return (event->kind == INPUT_KEY || event->kind == INPUT_BUTTON) && !event->down;
}

bool input_holds(const struct input_state *state, const struct input_event *event)
{
    if (event->kind == INPUT_KEY)
        return state->keys[key_index(event->key)];
    return event->kind == INPUT_BUTTON && (state->buttons & 1U << event->button);
}

void input_apply(struct input_state *state, const struct input_event *event)
{
    if (event->kind == INPUT_MOVE)
        state->pointer = event->to;
    else if (event->kind == INPUT_KEY)
        state->keys[key_index(event->key)] = event->down;
    else if (event->kind == INPUT_BUTTON && event->down)
        state->buttons |= 1U << event->button;
    else if (event->kind == INPUT_BUTTON)
        state->buttons &= ~(1U << event->button);
}

unsigned input_modifiers(const struct input_state *state)
{
    unsigned modifiers = 0;
    for (size_t i = 0; i < KEY_COUNT_MAX; i++)
        if (state->keys[i])
            modifiers |= key_at(i)->modifier;
    return modifiers;
}

void batch_undo(const struct batch *batch, const struct input_state *before, struct batch *releases)
{
    struct input_state covered = *before;
    for (size_t i = batch->count; i-- > 0;) {
        struct input_event event = batch->events[i];
        if (!event.down || input_holds(&covered, &event))
            continue;
        input_apply(&covered, &event);
        event.down = false;
        batch_add(releases, event);
    }
}

void batch_release_all(const struct input_state *held, struct batch *releases)
{
    for (enum button button = 0; button < BUTTON_COUNT; button++)
        if (held->buttons & 1U << button)
            batch_add(releases, (struct input_event){INPUT_BUTTON, .clicks = 1, .button = button});
    for (size_t i = KEY_COUNT_MAX; i-- > 0;) /* the modifiers lead the table, and so go last */
        if (held->keys[i])
            batch_add(releases, (struct input_event){INPUT_KEY, .key = key_at(i)});
}
