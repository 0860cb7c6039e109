#include "host/server/core/reply.h"

#include "lib/base/text.h"

struct http_head reply_head(int status, const char *type)
{
    struct http_head head = {.status = status};
    if (type)
        http_add(&head, "Content-Type", type);
    http_add(&head, "Cache-Control", "no-store");
    http_add(&head, "X-Content-Type-Options", "nosniff");
    /* What a sandbox wrote must never run as one of our pages. */
    http_add(&head, "Content-Security-Policy", "sandbox; default-src 'none'");
    if (status == 401)
        http_add(&head, "WWW-Authenticate", "Bearer");
    return head;
}

void reply_bytes(struct exchange *exchange, int status, const char *type, const void *body, size_t length)
{
    AUTO_HEAD struct http_head head = reply_head(status, type);
    exchange_respond(exchange, &head, body, length);
}

void reply_json(struct exchange *exchange, int status, const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) ?: xstrdup("null");
    reply_bytes(exchange, status, "application/json", text, strlen(text));
}

void reply_error(struct exchange *exchange, const struct error *err)
{
    AUTO_JSON json_t *body = json_pack("{s:o}", "error", error_to_json(err));
    reply_json(exchange, error_http_status(err->code), body);
}

void reply_result(struct exchange *exchange, json_t *result, const struct error *err)
{
    if (err)
        reply_error(exchange, err);
    else
        reply_json(exchange, 200, result);
}

json_t *request_json(const struct buf *body, struct error *err)
{
    const char *text = skip_bom(buf_text(body));
    size_t length = body->length - (size_t)(text - buf_text(body));
    if (length == 0)
        return json_object();
    if (json_count_values(text, length) > REQUEST_JSON_MAX / JSON_BYTES_PER_VALUE) {
        fail(err, ERR_TOO_LARGE, "the body has over %d JSON values", REQUEST_JSON_MAX / JSON_BYTES_PER_VALUE);
        return NULL;
    }
    json_error_t problem;
    AUTO_JSON json_t *object = json_loadb(text, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(object))
        return TAKE(object);
    fail(err, ERR_INVALID_ARGUMENT, "the body must be a JSON object%s%s", object ? "" : ": ",
         object ? "" : problem.text);
    return NULL;
}

int request_check_headers(const struct http_head *request, bool takes_gzip, struct error *err)
{
    /* Answering a GET in full is always right. A write that passed over one of these would not be. */
    static const char *const conditions[] = {"Content-Range", "If-Match", "If-None-Match",
                                             "If-Unmodified-Since"};
    FOR_EACH(name, conditions)
        if (http_get(request, *name) && !streq(request->method, "GET"))
            return fail(err, ERR_INVALID_ARGUMENT, "Hutch does not support the header %s", *name);
    const char *encoding = http_get(request, "Content-Encoding") ?: "identity";
    if (strcasecmp(encoding, "identity") == 0 || (takes_gzip && strcasecmp(encoding, "gzip") == 0))
        return 0;
    return fail(err, ERR_INVALID_ARGUMENT, "Content-Encoding must be %sabsent",
                takes_gzip ? "gzip, or " : "");
}
