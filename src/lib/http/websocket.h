/* WebSocket handshakes, and connections over a stream, for either role. The peer may be hostile. */
#pragma once

#include "lib/http/head.h"
#include "lib/http/websocket_codec.h"
#include "lib/io/stream.h"

/* A client's random key, or the server's answer to it. */
struct websocket_key {
    char text[32];
};

/* Writes a client's handshake, and returns the answer to expect. `host` and `path` must hold no spaces. */
struct websocket_key websocket_write_request(struct stream *stream, const char *host, const char *path);
int websocket_check_response(const struct http_head *response, const struct websocket_key *expected,
                             struct error *err);
/* Checks a client's handshake, and gives the answer that websocket_write_response() needs. */
int websocket_check_request(const struct http_head *request, struct websocket_key *answer, struct error *err);
void websocket_write_response(struct stream *stream, const struct websocket_key *answer);
/* Writes one message, for an owner that keeps the stream to itself. */
void websocket_write(struct stream *stream, enum websocket_role sender,
                     const struct websocket_message *message);

struct websocket;

/* Any callback may destroy the websocket. */
struct websocket_setup {
    size_t message_max; /* a larger message ends the connection */
    bool truncate;      /* it is cut to that size instead */
    /* Text or binary. Pings are answered without the owner. */
    void (*message)(void *context, const struct websocket_message *message);
    /* Optional: all that was sent has been handed on. */
    void (*drained)(void *context);
    /* The last callback. The owner should destroy the websocket. */
    void (*closed)(void *context, const struct error *why);
    void *context;
};

/* Both take over the stream. A client may send at once; the owner sets any deadline for the handshake. */
struct websocket *websocket_connect(struct stream *stream, const char *host, const char *path,
                                    const struct websocket_setup *setup);
struct websocket *websocket_accept(struct stream *stream, const struct websocket_key *answer,
                                   const struct websocket_setup *setup);
/* Says goodbye, after what is still queued. Accepts NULL. */
void websocket_destroy(struct websocket *websocket);

/* Queues any amount. To stay bounded, watch websocket_queued() and wait for `drained`. */
void websocket_send(struct websocket *websocket, enum websocket_kind kind, const char *data, size_t length);
size_t websocket_queued(const struct websocket *websocket);
/* While paused, no message is delivered and the peer is held back. */
void websocket_pause(struct websocket *websocket, bool paused);
