/*
 * A program reads its events in order. So once it has answered a message, it has seen all that came before.
 * EWMH has two messages that demand an answer: _NET_WM_PING of a program, and _NET_REQUEST_FRAME_EXTENTS of
 * the window manager.
 */
#include "inside/x11/driver.h"
#include "lib/io/loop.h"

#include <poll.h>

enum {
    DEPTH_MAX = 64,
    PROTOCOLS_MAX = 64,
    SENT_BY_CLIENT = 0x80,
};

static xcb_atom_t wm_protocols, wm_ping, request_extents;
static xcb_window_t own_window; /* never shown */
static uint32_t ping_number;

void clients_init(void)
{
    wm_protocols = x11_atom("WM_PROTOCOLS");
    wm_ping = x11_atom("_NET_WM_PING");
    request_extents = x11_atom("_NET_REQUEST_FRAME_EXTENTS");
    own_window = xcb_generate_id(x11);
    xcb_create_window(x11, 0, own_window, x11_root, 0, 0, 1, 1, 0, XCB_WINDOW_CLASS_INPUT_ONLY,
                      XCB_COPY_FROM_PARENT, XCB_CW_EVENT_MASK, &(uint32_t){XCB_EVENT_MASK_PROPERTY_CHANGE});
}

static xcb_window_t window_under_pointer(void)
{
    xcb_window_t window = x11_root;
    for (int depth = 0; depth < DEPTH_MAX; depth++) {
        AUTO_FREE xcb_query_pointer_reply_t *pointer = X11_ASK(query_pointer, window);
        if (!pointer || !pointer->child)
            break;
        window = pointer->child;
    }
    return window;
}

static xcb_window_t focused_window(void)
{
    AUTO_FREE xcb_get_input_focus_reply_t *reply =
        x11_checked(xcb_get_input_focus_reply(x11, xcb_get_input_focus(x11), NULL));
    xcb_window_t focus = reply ? reply->focus : XCB_NONE;
    return focus == XCB_INPUT_FOCUS_POINTER_ROOT || focus == x11_root ? window_under_pointer() : focus;
}

static bool answers_pings(xcb_window_t window)
{
    AUTO_FREE xcb_get_property_reply_t *reply =
        X11_ASK(get_property, false, window, wm_protocols, XCB_ATOM_ATOM, 0, PROTOCOLS_MAX);
    size_t count = reply ? xcb_get_property_value_length(reply) / sizeof(xcb_atom_t) : 0;
    for (size_t i = 0; i < count; i++)
        if (((const xcb_atom_t *)xcb_get_property_value(reply))[i] == wm_ping)
            return true;
    return false;
}

/* The window itself or an ancestor, or XCB_NONE. */
static xcb_window_t window_to_ping(xcb_window_t window)
{
    for (int depth = 0; depth < DEPTH_MAX && window && window != x11_root; depth++) {
        if (answers_pings(window))
            return window;
        AUTO_FREE xcb_query_tree_reply_t *tree = X11_ASK(query_tree, window);
        window = tree ? tree->parent : XCB_NONE;
    }
    return XCB_NONE;
}

static void listen_to(xcb_window_t window, uint32_t mask)
{
    xcb_change_window_attributes(x11, window, XCB_CW_EVENT_MASK, &mask);
}

static bool is_answer(const xcb_generic_event_t *event, xcb_window_t window)
{
    const xcb_client_message_event_t *message = (const void *)event;
    switch (event->response_type & ~SENT_BY_CLIENT) {
    case 0: /* an error: the window had gone before the message came */
        return ((const xcb_generic_error_t *)event)->resource_id == window;
    case XCB_DESTROY_NOTIFY:
        return ((const xcb_destroy_notify_event_t *)event)->window == window;
    case XCB_PROPERTY_NOTIFY:
        return window == own_window;
    case XCB_CLIENT_MESSAGE:
        return message->data.data32[0] == wm_ping && message->data.data32[1] == ping_number &&
               message->data.data32[2] == window;
    default:
        return false;
    }
}

static bool await_answer(xcb_window_t window, int milliseconds)
{
    xcb_flush(x11);
    for (int64_t deadline = loop_now() + milliseconds, left; (left = deadline - loop_now()) > 0;) {
        AUTO_FREE xcb_generic_event_t *event = x11_checked(xcb_poll_for_event(x11));
        if (!event)
            poll(&(struct pollfd){xcb_get_file_descriptor(x11), POLLIN}, 1, (int)left);
        else if (is_answer(event, window))
            return true;
    }
    return false;
}

enum catch_up clients_await_focused(int milliseconds)
{
    xcb_window_t focus = focused_window(), window = window_to_ping(focus);
    if (!window)
        return focus && focus != x11_root ? CANNOT_TELL : CAUGHT_UP;
    /* The answer goes to the root. A window manager takes the number for a time, and knows none so early. */
    xcb_client_message_event_t ping = {XCB_CLIENT_MESSAGE, 32, .window = window, .type = wm_protocols,
                                       .data.data32 = {wm_ping, ++ping_number, window}};
    listen_to(x11_root, XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY);
    listen_to(window, XCB_EVENT_MASK_STRUCTURE_NOTIFY);
    xcb_send_event(x11, false, window, XCB_EVENT_MASK_NO_EVENT, (const char *)&ping);
    bool answered = await_answer(window, milliseconds);
    listen_to(window, XCB_EVENT_MASK_NO_EVENT);
    listen_to(x11_root, XCB_EVENT_MASK_NO_EVENT);
    return answered ? CAUGHT_UP : STILL_BUSY;
}

void clients_await_manager(int milliseconds)
{
    AUTO_FREE xcb_get_window_attributes_reply_t *root = X11_ASK(get_window_attributes, x11_root);
    if (!root || !(root->all_event_masks & XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT))
        return;
    xcb_client_message_event_t request = {XCB_CLIENT_MESSAGE, 32, .window = own_window,
                                          .type = request_extents};
    xcb_send_event(x11, false, x11_root, XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT, (const char *)&request);
    await_answer(own_window, milliseconds);
}
