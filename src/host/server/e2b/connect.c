#include "host/server/e2b/connect.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

static const struct outcome {
    enum error_code ours;
    int errnum; /* 0 for any */
    const char *code;
    int status;
} outcomes[] = {
    {ERR_INVALID_ARGUMENT, ENOSYS, "unimplemented", 501},
    {ERR_INVALID_ARGUMENT, 0, "invalid_argument", 400},
    {ERR_NOT_FOUND, 0, "not_found", 404},
    {ERR_ALREADY_EXISTS, 0, "already_exists", 409},
    {ERR_TIMEOUT, 0, "deadline_exceeded", 504},
    {ERR_DENIED, EKEYREJECTED, "unauthenticated", 401},
    {ERR_DENIED, 0, "permission_denied", 403},
    {ERR_TOO_LARGE, 0, "resource_exhausted", 429},
    {ERR_UNAVAILABLE, 0, "unavailable", 503},
    {ERR_HUMAN_HAS_CONTROL, 0, "failed_precondition", 400},
};

static const struct outcome *find_outcome(const struct error *err)
{
    static const struct outcome otherwise = {.code = "internal", .status = 500};
    FOR_EACH(outcome, outcomes)
        if (outcome->ours == err->code && (!outcome->errnum || outcome->errnum == err->errnum))
            return outcome;
    return &otherwise;
}

void connect_wrap(struct buf *out, uint8_t flags, const json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT) ?: xstrdup("{}");
    size_t length = strlen(text);
    uint32_t size = htobe32((uint32_t)length);
    buf_append(out, &flags, sizeof(flags));
    buf_append(out, &size, sizeof(size));
    buf_append(out, text, length);
}

int connect_unwrap(const struct buf *body, struct buf *message, struct error *err)
{
    uint32_t size;
    if (body->length < CONNECT_HEADER_SIZE)
        return fail(err, ERR_INVALID_ARGUMENT, "the request has no Connect envelope");
    if (body->data[0] != CONNECT_MESSAGE)
        return fail(err, ERR_INVALID_ARGUMENT, "the request's envelope must be an uncompressed message");
    memcpy(&size, body->data + 1, sizeof(size));
    if (be32toh(size) != body->length - CONNECT_HEADER_SIZE)
        return fail(err, ERR_INVALID_ARGUMENT, "the request must be exactly one Connect envelope");
    buf_append(message, body->data + CONNECT_HEADER_SIZE, body->length - CONNECT_HEADER_SIZE);
    return 0;
}

json_t *connect_error_text(const struct error *err)
{
    AUTO_FREE char *text = *err->hint ? xasprintf("%s (%s)", err->message, err->hint) : xstrdup(err->message);
    return json_text(text);
}

json_t *connect_error(const struct error *err)
{
    return json_pack("{s:s, s:o}", "code", find_outcome(err)->code, "message", connect_error_text(err));
}

int connect_error_status(const struct error *err)
{
    return find_outcome(err)->status;
}
