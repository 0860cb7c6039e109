/*
 * Adding to the image store, whose layout host/catalog/catalog.h describes. Blobs and layers appear whole or
 * not at all, and an image exists only once its record is written, which comes last. All content is hostile.
 */
#pragma once

#include "inside/isolation/ids.h"
#include "lib/base/json.h"

struct image_store {
    const char *state_root;
    int dir_fd;    /* CATALOG_FOLDER */
    int lock_fd;   /* held shared */
    char *scratch; /* the absolute path of a folder under tmp/, for this command alone */
};

int image_store_open(struct image_store *store, struct error *err);
/* The same without a scratch folder, so that reading and deleting work on a full disk. */
int image_store_visit(struct image_store *store, struct error *err);
/* Deletes the scratch folder and, unless another command has the store open, all that nothing refers to. */
void image_store_close(struct image_store *store);
/* Puts all that was written on the disk. One syncfs() costs far less than an fsync() for each file. */
int image_store_flush(const struct image_store *store, struct error *err);
