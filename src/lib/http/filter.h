/*
 * What may change the response to one request, on its way through the forwarder. It sees heads without
 * hop-by-hop headers and bodies without framing, and does no I/O. A failure ends the connection.
 * Filters form a chain, of which only the first may hold anything back.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/http/head.h"
#include "lib/io/relay.h"

struct http_filter;

struct http_filter_ops {
    /* Any response, interim ones included. Without a Content-Length, the forwarder frames the body. */
    int (*head)(struct http_filter *filter, struct http_head *response, struct error *err);
    void (*destroy)(struct http_filter *filter);
    /* For any but the first: changes a piece of the body in place. */
    void (*edit)(struct http_filter *filter, struct buf *piece);

    /* The rest are for the first, and append what is to be passed on. */
    int (*body)(struct http_filter *filter, const char *data, size_t length, struct buf *out,
                struct error *err);
    /* Lets go of the head, as the body takes too long; or else of what it holds, as the body has paused. */
    void (*release)(struct http_filter *filter, struct buf *out);
    /* The body is over: `whole`, or cut short. This too lets go of the head. */
    int (*end)(struct http_filter *filter, bool whole, struct buf *out, struct error *err);
    /* All that the server sends after an upgrade. Its context is the filter. */
    relay_filter_fn *switched;
};

/* A filter embeds this first. */
struct http_filter {
    const struct http_filter_ops *ops;
    struct http_filter *next; /* towards the client */
    bool holds_head;          /* it may still change the final response's head, and gives no output */
    size_t piece_max;         /* the most that `body` takes at a time, or 0 for any amount */
    size_t work; /* it adds the bytes that it has looked at, so that the forwarder can take turns */
};
