/* The little of PNG that the keeper needs. Images stay in base64, as CDP gives and the tools return them. */
#pragma once

#include <stdbool.h>

struct size {
    int width, height;
};

/* Reads the size from the header. False if this is not a PNG. */
bool png_read_size(const char *base64, struct size *size);
/* A white image, to be freed. */
char *png_white(struct size size);
