/* Reading a head from a stream, for owners that then hand the stream on. */
#pragma once

#include "lib/http/reader.h"
#include "lib/io/stream.h"

/* Returns 1 once the reader has a head, having consumed nothing past it, and 0 while it needs more. */
int http_await_head(struct http_reader *reader, struct stream *stream, struct error *err);
