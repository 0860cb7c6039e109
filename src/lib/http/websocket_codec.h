/* WebSocket frames (RFC 6455), without I/O and without extensions. Input may be hostile. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdint.h>

/* The opcodes. */
enum websocket_kind {
    WEBSOCKET_NONE = 0,
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
    WEBSOCKET_PONG = 10,
};

/* Who sends the frames. A client masks them and a server must not. */
enum websocket_role {
    WEBSOCKET_CLIENT,
    WEBSOCKET_SERVER,
};

struct websocket_message {
    enum websocket_kind kind;
    const char *data; /* when decoded, a NUL follows it. Text is not checked to be UTF-8 */
    size_t length;
    bool is_unfinished; /* more of it follows, in frames of the kind WEBSOCKET_NONE */
};

/* Whether a frame's first byte has a known opcode. */
bool websocket_begins_frame(uint8_t byte);
/* Appends a message as one frame. */
void websocket_encode(struct buf *out, enum websocket_role sender, const struct websocket_message *message);

struct websocket_decoder;
/* A message past `message_max` is ERR_TOO_LARGE as soon as it is announced; with `truncate`, it is cut. */
struct websocket_decoder *websocket_decoder_create(enum websocket_role sender, size_t message_max,
                                                   bool truncate);
void websocket_decoder_destroy(struct websocket_decoder *decoder);
/*
 * Takes bytes from the front of *data until a message is whole, and returns 1; or takes all and returns 0.
 * Call it until then, as it reads ahead. The message lasts until the next call. A failure is final.
 */
int websocket_decode(struct websocket_decoder *decoder, const char **data, size_t *length,
                     struct websocket_message *message, struct error *err);
/* Instead of that, for an owner that joins nothing: gives any part of a frame, with no NUL after it. */
int websocket_decode_part(struct websocket_decoder *decoder, const char **data, size_t *length,
                          struct websocket_message *part, bool *ends_frame, struct error *err);
/* The bytes held for a message that is not yet whole. */
size_t websocket_decoder_held(const struct websocket_decoder *decoder);
