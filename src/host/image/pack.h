/* Writing a layer of our own making with libarchive, straight into a blob. */
#pragma once

#include "host/image/blob.h"

#include <archive.h>

struct packer {
    struct archive *archive;
    struct blob_writer *blob;
    struct error blob_error;
};

/* Chooses the archive's format, calls packer_open(), and writes the entries. */
typedef int pack_fn(struct packer *packer, void *context, struct error *err);
/* Runs `fill` under ids_run(), and stores what it wrote. */
int pack_layer(const struct image_store *store, const struct ids *ids, pack_fn *fill, void *context,
               char digest[DIGEST_SIZE], struct error *err);

/* Returns libarchive's status. */
int packer_open(struct packer *packer);
/* Says why a call of libarchive failed. Returns -1. */
int packer_fail(const struct packer *packer, struct error *err);
