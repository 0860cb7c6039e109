/*
 * Waiting until something has been drawn. A window is mapped well before it has pixels, so this watches
 * rows of the display itself, as an RFB client.
 */
#pragma once

#include "lib/io/mux.h"

enum {
    DRAWN_SIGNS_MAX = 4
};

/* What a part of one row looks like once it is drawn. */
struct display_drawn_sign {
    int x, y, width;
    enum {
        DRAWN_LIT,      /* not all black */
        DRAWN_DETAILED, /* has a sharp edge, as text and icons do */
    } look;
};

struct display_drawn;
/* The pointer is invalid from then on. */
typedef void display_drawn_fn(void *context);

/* Calls `fn` once each sign has been seen, or never, if the display dies: the caller keeps the deadline. */
struct display_drawn *display_drawn_await(struct mux *guest, const struct display_drawn_sign *signs,
                                          size_t count, display_drawn_fn *fn, void *context);
/* Accepts NULL. */
void display_drawn_cancel(struct display_drawn *self);
