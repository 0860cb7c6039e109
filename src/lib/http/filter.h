/*
 * What may change the response to one request, on its way through the forwarder. It sees heads without
 * hop-by-hop headers and bodies without framing, and does no I/O. A failure ends the connection.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/http/head.h"
#include "lib/io/relay.h"

struct http_filter;

struct http_filter_ops {
    /* Any response, interim ones included. Without a Content-Length, the forwarder frames the body. */
    int (*head)(struct http_filter *filter, struct http_head *response, struct error *err);
    /* These three append what is to be passed on. An outer filter needs only the first. */
    int (*body)(struct http_filter *filter, const char *data, size_t length, struct buf *out,
                struct error *err);
    /* Lets go of the head, as the body takes too long; or else of what it holds, as the body has paused. */
    int (*release)(struct http_filter *filter, struct buf *out, struct error *err);
    /* The body is over: `whole`, or cut short. This too lets go of the head. */
    int (*end)(struct http_filter *filter, bool whole, struct buf *out, struct error *err);
    /* All that the server sends after an upgrade, for the innermost. Its context is the filter. */
    relay_filter_fn *switched;
    void (*destroy)(struct http_filter *filter);
};

/* A filter embeds this first. */
struct http_filter {
    const struct http_filter_ops *ops;
    bool holds_head;  /* it may still change the final response's head, and gives no output */
    bool skips_body;  /* as an outer one, it is left out from now on */
    size_t piece_max; /* the most that `body` takes at a time, or 0 for any amount */
    size_t work;      /* it adds the bytes that it has looked at, so that the forwarder can take turns */
};

/*
 * Takes over two filters, either of which may be NULL, and gives one. A response passes `inner`, which alone
 * may hold anything back, and then `outer`.
 */
struct http_filter *http_filter_join(struct http_filter *outer, struct http_filter *inner);
