/*
 * The little of PNG and JPEG that the keeper needs. It decodes no picture: they come from the sandbox, and
 * stay in base64, as the tools return them.
 */
#pragma once

#include <stdbool.h>

struct size {
    int width, height;
};

enum picture_format {
    PICTURE_PNG,
    PICTURE_JPEG,
};

/* "png" or "jpeg". */
const char *picture_format_name(enum picture_format format);
/* Reads the size from the header. False if the picture is not of that format. */
bool picture_read_size(enum picture_format format, const char *base64, struct size *size);
/* A white picture, to be freed. */
char *picture_white(enum picture_format format, struct size size);
