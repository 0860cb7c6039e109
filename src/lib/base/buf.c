#include "lib/base/buf.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t length)
{
    size_t consumed = buf->memory ? (size_t)(buf->data - buf->memory) : 0;
    size_t needed = buf->length + length + 1;
    if (buf->memory && consumed + needed <= buf->capacity)
        return buf->data + buf->length;

    /* Sliding costs no more than the bytes consumed since the last slide, so appends stay linear. */
    if (buf->memory && consumed >= buf->length && needed <= buf->capacity) {
        memmove(buf->memory, buf->data, buf->length + 1);
    } else {
        size_t capacity = needed + buf->length + 63;
        if (consumed == 0) {
            buf->memory = xrealloc(buf->memory, capacity);
        } else {
            char *memory = xmalloc(capacity);
            memcpy(memory, buf->data, buf->length);
            free(buf->memory);
            buf->memory = memory;
        }
        buf->memory[buf->length] = '\0';
        buf->capacity = capacity;
    }
    buf->data = buf->memory;
    return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t length)
{
    buf->length += length;
    if (buf->length == 0)
        buf_clear(buf);
    else
        buf->data[buf->length] = '\0';
}

void buf_append(struct buf *buf, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(buf_reserve(buf, length), data, length);
    buf_commit(buf, length);
}

void buf_append_text(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length > 0) {
        vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, again);
        buf_commit(buf, (size_t)length);
    }
    va_end(again);
    va_end(arguments);
}

void buf_consume(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    if (length == buf->length) {
        buf_clear(buf);
    } else {
        buf->data += length;
        buf->length -= length;
    }
}

void buf_truncate(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    buf->length = length;
    buf_commit(buf, 0);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    if (!buf->memory)
        return xstrdup("");
    char *text = memmove(buf->memory, buf->data, buf->length + 1);
    *buf = (struct buf){0};
    return text;
}

void buf_clear(struct buf *buf)
{
    free(buf->memory);
    *buf = (struct buf){0};
}
