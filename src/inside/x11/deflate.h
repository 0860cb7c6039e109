/* Compression for filtered screen pixels, which are mostly long runs of zeros. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

/* Appends a zlib stream (RFC 1950) of less than 4 GiB of data. */
void deflate_sparse(const uint8_t *data, size_t size, struct buf *out);
