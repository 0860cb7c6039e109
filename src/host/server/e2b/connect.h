/* The Connect RPC protocol, with JSON messages: its envelopes and its errors. No I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

enum {
    CONNECT_HEADER_SIZE = 5,
    CONNECT_MESSAGE = 0, /* an envelope's flags */
    CONNECT_END = 2,
};

/* Appends an envelope. `message` is borrowed. */
void connect_wrap(struct buf *out, uint8_t flags, const json_t *message);
/* Appends the message of a request that is exactly one envelope, as that of a server stream is. */
int connect_unwrap(const struct buf *body, struct buf *message, struct error *err);

/* {"code", "message"}: the body of a failed unary call, and the "error" of a stream's last envelope. */
json_t *connect_error(const struct error *err);
int connect_error_status(const struct error *err);
/* The message and the hint, for protocols that have one place for both. */
json_t *connect_error_text(const struct error *err);
