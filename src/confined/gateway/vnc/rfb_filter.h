/*
 * What one RFB client may say to the display, after the handshake. It takes hostile bytes and does no I/O.
 * Only whole messages come out, in forms that no server can frame in another way than we do.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

enum {
    RFB_CLIPBOARD_MAX = 1 << 20, /* a longer clipboard message is dropped */
    RFB_ENCODINGS_MAX = 1024,
    RFB_KEYS_HELD_MAX = 64, /* further presses are dropped */
};

struct rfb_filter;

/*
 * Each function appends what the server should get to `out`. A client begins without control. A `watcher`
 * never gains it, and the server is made to keep the clipboard from it.
 */
struct rfb_filter *rfb_filter_create(bool watcher, struct buf *out);
void rfb_filter_destroy(struct rfb_filter *filter);

/* Input passes only if the client had control for all of the message. A failure is final. */
int rfb_filter_feed(struct rfb_filter *filter, const char *data, size_t length, struct buf *out,
                    struct error *err);
/* Losing control releases the keys and buttons that the client holds. */
void rfb_filter_set_control(struct rfb_filter *filter, bool has_control, struct buf *out);
