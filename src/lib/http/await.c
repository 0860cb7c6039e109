#include "lib/http/await.h"

int http_await_head(struct http_reader *reader, struct stream *stream, struct error *err)
{
    const char *data;
    size_t length = stream_peek(stream, &data);
    struct http_piece piece = http_read(reader, data, length, stream_ending(stream), err);
    stream_consume(stream, piece.used);
    if (piece.event == HTTP_READ_HEAD || piece.event == HTTP_READ_MORE)
        return piece.event == HTTP_READ_HEAD;
    if (stream_error(stream))
        *err = *stream_error(stream);
    else if (piece.event != HTTP_READ_FAILED)
        fail(err, ERR_UNAVAILABLE, "the connection was closed");
    return -1;
}
