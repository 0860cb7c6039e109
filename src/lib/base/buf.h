/* A contiguous byte queue. Zero-initialise it; it holds no memory while it is empty. */
#pragma once

#include "lib/base/mem.h"

struct buf {
    char *data; /* the first byte; a NUL always follows the last. NULL when nothing is allocated */
    size_t length;
    char *memory;
    size_t capacity;
};

void buf_append(struct buf *buf, const void *data, size_t length);
void buf_append_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2);
/* Returns room for `length` more bytes; buf_commit() then counts those that were filled. */
char *buf_reserve(struct buf *buf, size_t length);
void buf_commit(struct buf *buf, size_t length);
/* Drops bytes from the front. */
void buf_consume(struct buf *buf, size_t length);
/* Keeps only the first `length` bytes. */
void buf_truncate(struct buf *buf, size_t length);
/* The contents as a C string, never NULL. */
const char *buf_text(const struct buf *buf);
/* Empties the buffer into a C string that the caller frees. */
char *buf_take(struct buf *buf);
void buf_clear(struct buf *buf);

#define AUTO_BUF __attribute__((cleanup(buf_clear)))
