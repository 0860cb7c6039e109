/* Answering a request with JSON, and reading it from one. The reply_ functions give the exchange up. */
#pragma once

#include "lib/base/json.h"
#include "lib/http/server.h"

enum {
    REQUEST_JSON_MAX = 32 << 20
};

/* A head that is neither cached nor sniffed. `type` may be NULL. Clear it after use. */
struct http_head reply_head(int status, const char *type);
void reply_bytes(struct exchange *exchange, int status, const char *type, const void *body, size_t length);
/* `value` is borrowed. */
void reply_json(struct exchange *exchange, int status, const json_t *value);
/* {"error": {"code", "message", "hint"}}, with the code's status. */
void reply_error(struct exchange *exchange, const struct error *err);
/* That if there is an `err`, and else the result. */
void reply_result(struct exchange *exchange, json_t *result, const struct error *err);

/* The object in a body from exchange_collect(). An empty body is an empty object. */
json_t *request_json(const struct buf *body, struct error *err);
/* Refuses headers that would change what a request does, and that we do not act on. */
int request_check_headers(const struct http_head *request, bool takes_gzip, struct error *err);
