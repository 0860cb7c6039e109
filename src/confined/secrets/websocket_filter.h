/*
 * Keeps secrets out of the hostile frames that a WebSocket server sends (RFC 6455), also where one spans the
 * fragments of a message. A frame of up to 64 KiB stays one frame; a larger one streams as several. No I/O.
 */
#pragma once

#include "confined/secrets/raw_filter.h"
#include "lib/http/websocket_codec.h"

/* Initialise the masker's first fields. */
struct websocket_filter {
    struct masker masker; /* of the message under way */
    struct websocket_decoder *decoder;
    struct buf payload;
    bool is_continued;     /* a frame of that message has been written */
    struct raw_filter raw; /* takes over if the first byte shows that these are no frames */
};

/* False for frames that are compressed, masked or malformed. */
bool websocket_filter_feed(struct websocket_filter *filter, const char *data, size_t length, bool last,
                           struct buf *out);
void websocket_filter_finish(struct websocket_filter *filter);
