#include "inside/x11/connection.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xcb/shm.h>
#include <xcb/xkb.h>
#include <xcb/xtest.h>

xcb_connection_t *x11;
xcb_window_t x11_root;

void *x11_checked(void *reply)
{
    if (!reply && xcb_connection_has_error(x11)) {
        fputs("the display has gone\n", stderr);
        _exit(1);
    }
    return reply;
}

/* Four bytes a pixel: blue, green, red and one unused. */
static bool has_plain_pixels(const xcb_setup_t *setup, const xcb_screen_t *screen)
{
    for (xcb_format_iterator_t at = xcb_setup_pixmap_formats_iterator(setup); at.rem; xcb_format_next(&at))
        if (at.data->depth == screen->root_depth)
            return at.data->depth == 24 && at.data->bits_per_pixel == 32 &&
                   setup->image_byte_order == XCB_IMAGE_ORDER_LSB_FIRST;
    return false;
}

int x11_connect(struct error *err)
{
    static const struct {
        const char *name;
        xcb_extension_t *id;
    } extensions[] = {{"MIT-SHM", &xcb_shm_id}, {"XTEST", &xcb_test_id}, {"XKEYBOARD", &xcb_xkb_id}};

    x11 = xcb_connect(NULL, NULL);
    if (xcb_connection_has_error(x11))
        return fail(err, ERR_UNAVAILABLE, "cannot connect to the display");
    const xcb_setup_t *setup = xcb_get_setup(x11);
    const xcb_screen_t *screen = xcb_setup_roots_iterator(setup).data;
    x11_root = screen->root;
    if (!has_plain_pixels(setup, screen))
        return fail(err, ERR_UNAVAILABLE, "the display does not have 24-bit colour");
    FOR_EACH(extension, extensions) {
        const xcb_query_extension_reply_t *found = xcb_get_extension_data(x11, extension->id);
        if (!found || !found->present)
            return fail(err, ERR_UNAVAILABLE, "the display lacks the %s extension", extension->name);
    }
    free(X11_ASK(xkb_use_extension, XCB_XKB_MAJOR_VERSION, XCB_XKB_MINOR_VERSION));
    /* A program that grabs the server, as a window manager may during a drag, must not stop its own input. */
    xcb_test_grab_control(x11, true);
    return 0;
}

xcb_atom_t x11_atom(const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply = X11_ASK(intern_atom, false, strlen(name), name);
    return reply ? reply->atom : XCB_NONE;
}

uint16_t x11_state(void)
{
    AUTO_FREE xcb_query_pointer_reply_t *pointer = X11_ASK(query_pointer, x11_root);
    return pointer ? pointer->mask : 0;
}

void x11_lock_modifiers(uint8_t which, uint8_t locked)
{
    xcb_xkb_latch_lock_state(x11, XCB_XKB_ID_USE_CORE_KBD, which, locked & which, false, 0, 0, false, 0);
}

void x11_fake(uint8_t type, uint8_t detail)
{
    xcb_test_fake_input(x11, type, detail, XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}
