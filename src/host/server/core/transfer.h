/* Passing bodies of any size between an exchange and a sandbox, in flat memory. */
#pragma once

#include "lib/http/server.h"
#include "lib/io/mux.h"

enum {
    /* Without a byte moving. It is longer than a client may stall, so it is the sandbox that has. */
    TRANSFER_STALL_MS = HTTP_STALL_MS + 10000
};

/* Answers with an error, in the form of the API that was called. */
typedef void refuse_fn(struct exchange *exchange, const struct error *err);

/*
 * Answers with the main lane of `request`. Takes over the exchange, the keeper and the request. A failure
 * after the first byte breaks the response off. `type` must outlive it.
 */
void transfer_download(struct exchange *exchange, struct mux *keeper, json_t *request, const char *type,
                       refuse_fn *refuse);

/* Passes the request, without our key, to a lane of `keeper`. Takes over all three. `edit` may be NULL. */
void transfer_forward(struct exchange *exchange, struct mux *keeper, struct stream *lane,
                      void (*edit)(const struct http_head *request, struct http_head *response));

struct upload;
/*
 * Sends `source`, which it takes over, as the main lane of `request`, which it steals. A source that breaks
 * fails the upload. `done` comes from the loop, and the upload is invalid from then on.
 */
struct upload *upload_start(struct mux *keeper, json_t *request, struct stream *source, int64_t stall_ms,
                            channel_done_fn *done, void *context);
/* No `done` follows. Accepts NULL. */
void upload_cancel(struct upload *self);
