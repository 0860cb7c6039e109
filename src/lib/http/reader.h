/*
 * An incremental reader of HTTP/1.x requests or responses. It takes hostile bytes and does no I/O.
 * Whatever two programs could frame differently is refused. Trailers are checked and dropped.
 *
 *     for (;;) {
 *         size_t length = stream_peek(stream, &data);
 *         struct http_piece piece = http_read(reader, data, length, stream_ending(stream), &err);
 *         ... use the piece ...
 *         stream_consume(stream, piece.used);
 *         if (piece.event == HTTP_READ_MORE)
 *             break;
 *     }
 */
#pragma once

#include "lib/base/error.h"
#include "lib/http/head.h"

enum {
    HTTP_HEAD_MAX = 64 << 10,
    HTTP_HEADERS_MAX = 256,
};

/* A message is a HEAD, any number of BODY, then END or UPGRADE. Each 1xx response is a message. */
enum http_event {
    HTTP_READ_MORE, /* every byte was used, and more are needed */
    HTTP_READ_HEAD, /* see http_reader_head(); exactly the head's bytes were used */
    HTTP_READ_BODY,
    HTTP_READ_END,
    HTTP_READ_UPGRADE, /* the unused bytes are of the new protocol; to decline it, just read on */
    HTTP_READ_CLOSED,  /* the input ended between messages */
    HTTP_READ_FAILED,  /* for good: `err` is too_large, invalid_argument, or unavailable if cut short */
};

struct http_piece {
    enum http_event event;
    size_t used;      /* bytes to drop from the input before the next call */
    const char *body; /* for HTTP_READ_BODY: within the input, without chunk framing, never empty */
    size_t body_length;
};

enum http_kind {
    HTTP_REQUESTS,
    HTTP_RESPONSES,
};

struct http_reader;

struct http_reader *http_reader_create(enum http_kind kind);
void http_reader_destroy(struct http_reader *reader);

/* Returns the next event. `last` says that no input follows these bytes. */
struct http_piece http_read(struct http_reader *reader, const char *data, size_t length, bool last,
                            struct error *err);
/* The current message's head, which the caller may change. It lasts until the next message begins. */
struct http_head *http_reader_head(struct http_reader *reader);
/* Says whether the responses from now on answer a HEAD request, and so have no body. */
void http_reader_expect_no_body(struct http_reader *reader, bool no_body);

/* "Not Found" for 404. */
const char *http_reason(int status);
