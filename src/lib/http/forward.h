/*
 * Forwards a client's HTTP/1.x requests, one at a time, to upstream streams that its owner picks. Both
 * sides are hostile: heads are written anew and bodies framed anew. Bodies stream, with back pressure.
 * After an accepted upgrade, the two streams are relayed. If a response is cut short, the client's
 * connection ends as the server's did.
 */
#pragma once

#include "lib/http/filter.h"
#include "lib/http/reader.h"
#include "lib/http/respond.h"

struct http_forward;

/* Hooks come from the loop. They see heads without hop-by-hop headers, and must leave the framing alone. */
struct http_forward_hooks {
    /* May change the head. Answer it, at once or later, with _send(), _respond() or _refuse(). */
    void (*request)(void *context, struct http_head *request);
    /* Optional. May change the head of any response, interim ones included. */
    void (*response)(void *context, const struct http_head *request, struct http_head *response);
    /* The forwarder has closed its streams and freed itself, perhaps with a request still unanswered. */
    void (*done)(void *context);
    /* The client's connection ends with its first upstream, so every later request can reuse that. */
    bool one_upstream;
};

/*
 * Takes over `client`, and `reader` unless that is NULL: one that has just returned HTTP_READ_HEAD for
 * this client, whose head is then the first request. `hooks` must last.
 */
struct http_forward *http_forward_start(struct stream *client, struct http_reader *reader,
                                        const struct http_forward_hooks *hooks, void *context);
/* Aborts the streams, without calling `done`. Not for use within a hook. Accepts NULL. */
void http_forward_cancel(struct http_forward *forward);

/* Whether the last request's upstream is still open, and fit for the current one. */
bool http_forward_can_reuse(const struct http_forward *forward);
/* Takes over a chain of filters for the response to the current request, before that is sent. Accepts NULL.
 */
void http_forward_filter(struct http_forward *forward, struct http_filter *filter);
/* Takes over `upstream` and sends it the request. NULL reuses the last one. */
void http_forward_send(struct http_forward *forward, struct stream *upstream);
/* Accepts a CONNECT, frees the forwarder without calling `done`, and gives back the client. Not for a hook.
 */
struct stream *http_forward_open_tunnel(struct http_forward *forward);
/* Answers with a head that has no body, and ends the connection. */
void http_forward_respond(struct http_forward *forward, struct http_head *response);
/* Answers as http_refuse() does, and ends the connection. */
void http_forward_refuse(struct http_forward *forward, int status, const struct error *why);
