/* Decompressing a body as it flows. */
#pragma once

#include "lib/io/stream.h"

/* Takes over `compressed`. The result breaks if that does, or is not whole gzip members. */
struct stream *gunzip_stream(struct stream *compressed);
