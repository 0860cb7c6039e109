/* Unpacking the layers of one image into the store, several at a time. */
#pragma once

#include "host/image/blob.h"

struct layer {
    char blob[DIGEST_SIZE];
    char diff_id[DIGEST_SIZE]; /* of the uncompressed tar: checked, or filled in if it is empty */
};

/*
 * Unpacks those that the store lacks; `layers` is lowest first. `folders` gets the names of the folders that
 * overlayfs is to stack, as a record has them.
 */
int layers_unpack(const struct image_store *store, const struct ids *ids, struct layer *layers, size_t count,
                  json_t **folders, struct error *err);
