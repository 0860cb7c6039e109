/* Writing RFB's big-endian numbers. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

static inline void put_16(struct buf *out, size_t value)
{
    buf_append(out, (uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static inline void put_32(struct buf *out, size_t value)
{
    put_16(out, value >> 16);
    put_16(out, value);
}
