/* References to images in registries: [HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST]. No I/O. */
#pragma once

#include "host/image/blob.h"

enum {
    REFERENCE_PART_SIZE = 256
};

/* Parts that were left out are empty. All are safe in a URL as they stand. */
struct reference {
    char host[REFERENCE_PART_SIZE]; /* with its port, in lower case */
    char repository[REFERENCE_PART_SIZE];
    char tag[REFERENCE_PART_SIZE];
    char digest[REFERENCE_PART_SIZE];
};

/* What precedes the first slash is a host if it has a dot or a colon, or is "localhost". */
int reference_parse(const char *text, struct reference *reference, struct error *err);
/* The same image under `name`, which is HOST[:PORT]/REPOSITORY whatever the host looks like. */
int reference_move(const struct reference *from, const char *name, struct reference *to, struct error *err);
/* To be freed. */
char *reference_format(const struct reference *reference);
/* Takes HOST[:PORT], and knows only "localhost" and literal addresses. */
bool host_is_loopback(const char *host);
