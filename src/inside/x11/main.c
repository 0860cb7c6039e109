/*
 * hutch-x11: capture and input, inside the sandbox beside its display. It serves the keeper's requests
 * (x11_wire.h) one at a time, and begins and ends by undoing whatever a driver may have left held or changed.
 */
#include "inside/x11/driver.h"
#include "lib/base/file.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PASTE_MS = 500
};

static void drop_events(void)
{
    for (xcb_generic_event_t *event; (event = xcb_poll_for_event(x11));)
        free(event);
}

/* Its questions also show that the server has dealt with every event before them. */
static int answer(bool failed, const char *body, size_t length)
{
    AUTO_FREE xcb_get_geometry_reply_t *screen = X11_ASK(get_geometry, x11_root);
    AUTO_FREE xcb_query_pointer_reply_t *pointer = X11_ASK(query_pointer, x11_root);
    if (!screen || !pointer)
        return -1;
    struct x11_answer head = {failed,         length,          screen->width,
                              screen->height, pointer->root_x, pointer->root_y};
    AUTO_BUF struct buf whole = {0};
    buf_append(&whole, &head, sizeof(head));
    buf_append(&whole, body, length);
    return write_all(STDOUT_FILENO, whole.data, whole.length);
}

/* An owner that loses its selection drops the text. The focused program may first have a paste to finish. */
static void clear_clipboard(void)
{
    const xcb_atom_t selections[] = {XCB_ATOM_PRIMARY, XCB_ATOM_SECONDARY, x11_atom("CLIPBOARD")};
    clients_await_focused(PASTE_MS);
    FOR_EACH(selection, selections)
        xcb_set_selection_owner(x11, XCB_NONE, *selection, XCB_CURRENT_TIME);
    for (xcb_atom_t buffer = XCB_ATOM_CUT_BUFFER0; buffer <= XCB_ATOM_CUT_BUFFER7; buffer++)
        xcb_delete_property(x11, x11_root, buffer);
}

static int serve(const struct x11_request *request)
{
    struct error err;
    drop_events();
    if (request->clear_clipboard)
        clear_clipboard();
    if (request->kind == X11_CAPTURE) {
        const struct buf *picture = capture(&request->capture, &err);
        if (picture)
            return answer(false, picture->data, picture->length);
    } else if (input_perform(request->events, request->count, &err) == 0) {
        return answer(false, "", 0);
    }
    return answer(true, err.message, strnlen(err.message, X11_MESSAGE_MAX));
}

int main(void)
{
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    if (x11_connect(&err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    clients_init();
    input_reset();
    xcb_flush(x11);
    struct x11_request request;
    while (fread(&request, sizeof(request), 1, stdin) == 1 && request.count <= X11_EVENTS_MAX)
        if (serve(&request) < 0)
            break;
    input_reset();
    x11_state();
    _exit(0); /* LeakSanitizer's check at exit needs ptrace, which a sandbox forbids */
}
