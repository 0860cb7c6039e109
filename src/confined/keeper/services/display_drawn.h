/*
 * Waiting until something has been drawn. A window is mapped well before it has pixels, so this watches
 * rows of the display itself, as an RFB client.
 */
#pragma once

#include "confined/tools/core/picture.h"
#include "lib/io/mux.h"

enum {
    PAINT_SIGNS_MAX = 4
};

/* What a part of one row looks like once it is drawn. */
struct paint_sign {
    int x, y, width;
    enum {
        PAINT_LIT,      /* not all black */
        PAINT_DETAILED, /* has a sharp edge, as text and icons do */
    } look;
};

struct paint;
/* The pointer is invalid from then on. */
typedef void paint_fn(void *context);

/* Calls `fn` once each sign has been seen, or never, if the display dies: the caller keeps the deadline. */
struct paint *paint_await(struct mux *guest, const struct paint_sign *signs, size_t count, paint_fn *fn,
                          void *context);
/* Accepts NULL. */
void paint_cancel(struct paint *paint);
