/* Performs the events of a request. */

#include "inside/x11/driver.h"
#include "lib/io/loop.h"

#include <poll.h>
#include <xcb/xtest.h>

enum {
    LAST_BUTTON = 9,
    DOUBLE_CLICK_MS = 600, /* longer than any toolkit's default */
    MANAGER_MS = 1000,
    DRAG_STEP_MS = 500,
    FRAME_MS = 20,
    HOVER_MOVES = 4,
    NUM_LOCK = XCB_MOD_MASK_2,
};

static struct {
    unsigned buttons; /* 1 << number */
    bool dragging;    /* it has moved since a button went down */
    int64_t pressed_at;
    bool marked; /* the last press had Num Lock reversed */
} pointer;

void input_reset(void)
{
    for (int button = 1; button <= LAST_BUTTON; button++)
        x11_fake(XCB_BUTTON_RELEASE, button);
    keyboard_reset();
}

/*
 * A program merges the moves that it finds waiting, and would miss the path of a drag. Its answer does not
 * cover work that it hands on, as a browser does to a page, so that gets the time of a frame too.
 */
static void move(const struct x11_event *event)
{
    xcb_test_fake_input(x11, XCB_MOTION_NOTIFY, 0, XCB_CURRENT_TIME, x11_root, (int16_t)event->x,
                        (int16_t)event->y, 0);
    pointer.dragging = pointer.buttons != 0;
    if (pointer.dragging && clients_await_focused(DRAG_STEP_MS) != STILL_BUSY)
        poll(NULL, 0, FRAME_MS);
}

/* A target accepts a drop when a drag moves over it, which the move that enters it does not count as. */
static void hover(void)
{
    AUTO_FREE xcb_query_pointer_reply_t *at = X11_ASK(query_pointer, x11_root);
    for (int i = 0; at && i < HOVER_MOVES; i++)
        move(&(struct x11_event){X11_MOVE, .x = at->root_x, .y = at->root_y});
    pointer.dragging = false;
}

/*
 * X11 has no click count: programs go by the time between presses. Chromium also wants their modifiers to be
 * the same, so reversing Num Lock, which means nothing to a click, keeps two quick clicks apart with no wait.
 */
static void press(const struct x11_event *event)
{
    if (event->clicks == 1)
        pointer.marked = !pointer.marked && loop_now() - pointer.pressed_at < DOUBLE_CLICK_MS;
    else
        poll(NULL, 0, 2); /* to Chromium, two presses in one millisecond are the same press */
    pointer.pressed_at = loop_now();
    uint16_t state = pointer.marked ? x11_state() : 0;
    if (pointer.marked)
        x11_lock_modifiers(NUM_LOCK, ~state);
    x11_fake(XCB_BUTTON_PRESS, event->code);
    if (pointer.marked)
        x11_lock_modifiers(NUM_LOCK, state);
    pointer.buttons |= 1U << event->code;
    /* A window manager holds a press back while it decides on the focus, and all that follows with it. */
    clients_await_manager(MANAGER_MS);
}

static void button(const struct x11_event *event)
{
    if (!event->down) {
        if (pointer.dragging && event->clicks > 0)
            hover();
        x11_fake(XCB_BUTTON_RELEASE, event->code);
        pointer.buttons &= ~(1U << event->code);
    } else if (event->clicks == 0) {
        x11_fake(XCB_BUTTON_PRESS, event->code);
    } else {
        press(event);
    }
}

int input_perform(const struct x11_event *events, size_t count, struct error *err)
{
    for (size_t at = 0; at < count;) {
        size_t keys = 0;
        while (at + keys < count && (events[at + keys].kind == X11_KEY || events[at + keys].kind == X11_TEXT))
            keys++;
        if (keys > 0 && keyboard_perform(events + at, keys, err) < 0)
            return -1;
        if (keys == 0)
            (events[at].kind == X11_MOVE ? move : button)(&events[at]);
        at += keys ?: 1;
    }
    return 0;
}
