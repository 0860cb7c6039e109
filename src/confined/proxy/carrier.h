/* What moves the bytes of a tunnel, once it has been allowed and connected, and filters plain replies. */
#pragma once

#include "lib/http/filter.h"
#include "lib/io/stream.h"
#include "model/network/destination.h"

struct tunnel;

struct carrier {
    /* Takes over both streams. When nothing more can flow, the tunnel frees itself and calls `done`. */
    struct tunnel *(*start)(void *owner, const struct destination *destination, struct stream *client,
                            struct stream *upstream, loop_fn *done, void *context);
    /* Aborts the streams, without calling `done`. */
    void (*cancel)(struct tunnel *tunnel);
    /* Whether it would be carried in another way if it were opened now. */
    bool (*is_outdated)(const struct tunnel *tunnel);
    /* For a plain request through the proxy, which it may change: a filter for the response, or NULL. */
    struct http_filter *(*filter)(void *owner, const struct destination *destination,
                                  struct http_head *request);
};
