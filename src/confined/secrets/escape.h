/* Reading one character that JSON, a string literal, a URL or HTML has escaped. The input is hostile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes that begin an escape. The last two begin a byte that was taken for Latin-1 and sent as UTF-8. */
#define ESCAPE_INTRODUCERS "\\%&\xc2\xc3"

enum {
    ESCAPE_PARTIAL = -1, /* the input ends before it is clear */
    ESCAPE_SIZE_MAX = 16 /* for each byte that it stands for */
};

static inline bool escape_may_begin(uint8_t byte)
{
    return byte == '\\' || byte == '%' || byte == '&' || byte == 0xc2 || byte == 0xc3;
}

/*
 * Returns the size of the escape at the front of `text`, or 0 if there is none. With `nested`, one that was
 * escaped again counts too, such as %252F.
 */
int escape_read(const char *text, size_t length, bool nested, uint32_t *character);
