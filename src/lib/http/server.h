/*
 * Serving HTTP/1.1 to hostile clients, with caps on their number and their slowness.
 *
 * An exchange is one request. Its handler owns it until one of the calls that say so gives it up, or until
 * the client leaves. A handler that keeps it past its own return must exchange_watch() it.
 */
#pragma once

#include "lib/http/forward.h"

enum {
    HTTP_FIRST_HEAD_MS = 10000,
    HTTP_IDLE_MS = 75000,           /* between requests */
    HTTP_STALL_MS = 120000,         /* in which a client neither sends the body that is due, nor takes ours */
    HTTP_COLLECTED_MAX = 256 << 20, /* of all the bodies that are being read whole */
};

struct http_server;
struct exchange;
typedef void exchange_fn(void *context, struct exchange *exchange);

struct http_counts {
    size_t connections;
    uint64_t refused, responses[6]; /* by the status's first digit */
};

struct http_server *http_server_create(size_t connections_max, exchange_fn *handle, void *context);
/* Takes over a client. At the cap, the one that has been idle for longest makes room; or it gets a 503. */
void http_server_accept(struct http_server *server, struct stream *client);
const struct http_counts *http_server_counts(const struct http_server *server);

/* Its target begins with "/". */
struct http_head *exchange_request(struct exchange *exchange);
/* `gone` is called if the client leaves or stalls, and the exchange is invalid from then on. */
void exchange_watch(struct exchange *exchange, loop_fn *gone, void *context);

/* Claims the request's body, once. The caller reads and closes the stream, which breaks if it is cut short.
 */
struct stream *exchange_body(struct exchange *exchange);
/* Reads it whole instead, and calls `done` from the loop: with the body, which is borrowed, or with `err`. */
typedef void exchange_body_fn(void *context, struct exchange *exchange, const struct buf *body,
                              const struct error *err);
void exchange_collect(struct exchange *exchange, size_t limit, exchange_body_fn *done, void *context);

/* Each of the rest gives the exchange up. `head` has the status and headers, and gains the framing. */
void exchange_respond(struct exchange *exchange, struct http_head *head, const void *body, size_t length);
/*
 * Returns the stream to write the body to. Closing it ends the response, and aborting it shows the client
 * that the body is incomplete. It is gone once the client has left. A claimed request body flows on.
 */
struct stream *exchange_begin(struct exchange *exchange, struct http_head *head);
/*
 * Passes the request, as it now is and with its body unclaimed, to `upstream`, which it takes over. Upgrades
 * work. The connection ends with this exchange. `edit` may be NULL, and is as forward.h's `response`.
 */
void exchange_forward(struct exchange *exchange, struct stream *upstream,
                      void (*edit)(const struct http_head *request, struct http_head *response));
/* For an upgrade that the handler answers itself: the connection, which counts until the caller closes it. */
struct stream *exchange_take(struct exchange *exchange);
