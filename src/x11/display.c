#include "x11/display.h"

#include <string.h>

enum {
    UNASKED_MS = 50,
    PONG_MS = 5000,
    DEPTH_MAX = 64,
};

static xcb_atom_t protocols_atom, ping_atom;
static struct watch *events;
static struct timer *queued_events;

static struct {
    struct timer *timer;
    uint32_t serial; /* travels in the place of the ping's time */
    bool pending;
    loop_fn *fn;
    void *context;
} ping;

static void end_wait(void *context)
{
    ping.pending = false;
    ping.fn(ping.context);
}

static void read_events(void *context)
{
    struct display *display = context;
    for (xcb_generic_event_t *event; (event = xcb_poll_for_event(display->x)); free(event)) {
        const xcb_client_message_event_t *message = (const xcb_client_message_event_t *)event;
        if ((event->response_type & 0x7f) == XCB_CLIENT_MESSAGE && ping.pending &&
            message->data.data32[0] == ping_atom && message->data.data32[1] == ping.serial)
            timer_start(ping.timer, 0);
    }
    if (xcb_connection_has_error(display->x))
        exit(EXIT_FAILURE);
}

static xcb_atom_t intern(xcb_connection_t *x, const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply =
        xcb_intern_atom_reply(x, xcb_intern_atom(x, false, strlen(name), name), NULL);
    return reply ? reply->atom : XCB_NONE;
}

int display_open(struct display *display, struct error *err)
{
    xcb_connection_t *x = xcb_connect(NULL, NULL);
    if (xcb_connection_has_error(x))
        return fail(err, ERR_UNAVAILABLE, "cannot connect to the display");
    const xcb_screen_t *screen = xcb_setup_roots_iterator(xcb_get_setup(x)).data;
    if (screen->root_depth != 24)
        return fail(err, ERR_UNAVAILABLE, "the display has %d bits a pixel, not 24", screen->root_depth);
    *display = (struct display){x, screen->root, screen->width_in_pixels, screen->height_in_pixels};
    protocols_atom = intern(x, "WM_PROTOCOLS");
    ping_atom = intern(x, "_NET_WM_PING");
    /* A program answers a ping by sending it to those who listen to the root like this. */
    xcb_change_window_attributes(x, screen->root, XCB_CW_EVENT_MASK,
                                 &(uint32_t){XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY});
    ping.timer = timer_new(end_wait, NULL);
    events = watch_readable(xcb_get_file_descriptor(x), read_events, display);
    queued_events = timer_new(read_events, display);
    return 0;
}

void display_sync(struct display *display)
{
    free(xcb_get_input_focus_reply(display->x, xcb_get_input_focus(display->x), NULL));
    /* While it waits for a reply, xcb queues the events that it meets, and the socket shows none of them. */
    timer_start(queued_events, 0);
}

static bool answers_pings(xcb_connection_t *x, xcb_window_t window)
{
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        x, xcb_get_property(x, false, window, protocols_atom, XCB_ATOM_ATOM, 0, 32), NULL);
    const xcb_atom_t *atoms = reply ? xcb_get_property_value(reply) : NULL;
    for (size_t i = 0; atoms && i < xcb_get_property_value_length(reply) / sizeof(*atoms); i++)
        if (atoms[i] == ping_atom)
            return true;
    return false;
}

static xcb_window_t window_with_keyboard(const struct display *display)
{
    xcb_connection_t *x = display->x;
    AUTO_FREE xcb_get_input_focus_reply_t *focus = xcb_get_input_focus_reply(x, xcb_get_input_focus(x), NULL);
    xcb_window_t window = focus ? focus->focus : XCB_NONE;
    if (window == XCB_INPUT_FOCUS_POINTER_ROOT || window == display->root) {
        AUTO_FREE xcb_query_pointer_reply_t *pointer =
            xcb_query_pointer_reply(x, xcb_query_pointer(x, display->root), NULL);
        window = pointer ? pointer->child : XCB_NONE;
    }
    for (int depth = 0; window != XCB_NONE && depth < DEPTH_MAX; depth++) {
        if (answers_pings(x, window))
            return window;
        AUTO_FREE xcb_query_tree_reply_t *tree = xcb_query_tree_reply(x, xcb_query_tree(x, window), NULL);
        window = tree ? tree->parent : XCB_NONE;
    }
    return XCB_NONE;
}

void display_await_client(struct display *display, loop_fn *fn, void *context)
{
    xcb_window_t window = window_with_keyboard(display);
    ping.fn = fn;
    ping.context = context;
    ping.pending = window != XCB_NONE;
    timer_start(ping.timer, ping.pending ? PONG_MS : UNASKED_MS);
    if (ping.pending) {
        xcb_client_message_event_t message = {.response_type = XCB_CLIENT_MESSAGE,
                                              .format = 32,
                                              .window = window,
                                              .type = protocols_atom,
                                              .data.data32 = {ping_atom, ++ping.serial, window}};
        xcb_send_event(display->x, false, window, XCB_EVENT_MASK_NO_EVENT, (const char *)&message);
    }
    display_sync(display);
}
