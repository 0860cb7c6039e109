/*
 * Adding to the image store, whose layout catalog/catalog.h describes. Blobs and layers appear whole or not
 * at all, and an image exists only once its record is written, which comes last. All content is hostile.
 */
#pragma once

#include "base/json.h"
#include "isolation/ids.h"

enum {
    DIGEST_SIZE = sizeof("sha256:") + 64,
    DOCUMENT_MAX = 4 << 20 /* of an index, a manifest or a configuration */
};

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

/* Accepts only "sha256:" and 64 lower-case hex digits. Functions that take a digest check it themselves. */
int digest_check(const char *digest, struct error *err);
/* Reads all of it, as a power cut can tear a blob that no record names yet. */
bool blob_is_intact(const struct image_store *store, const char *digest);
int blob_read_json(const struct image_store *store, const char *digest, json_t **document, struct error *err);

struct blob_writer;
struct blob_writer *blob_begin(const struct image_store *store, struct error *err);
int blob_write(struct blob_writer *writer, const void *data, size_t length, struct error *err);
/* Stores the blob, unless `expected` is set and is not its digest. Frees the writer either way. */
int blob_commit(struct blob_writer *writer, const char *expected, char digest[DIGEST_SIZE],
                struct error *err);
/* Accepts NULL. */
void blob_abandon(struct blob_writer *writer);

/* The descriptor of the manifest for this machine in a multi-arch index, borrowed. The error lists the rest.
 */
const json_t *index_choose(const json_t *index, struct error *err);

/*
 * Names the image whose OCI or Docker manifest, configuration and layers are blobs by now. It unpacks the
 * layers that the store lacks, checks them against the configuration, and gives the record.
 */
int image_register(const struct image_store *store, const char *name, const char *manifest_digest,
                   json_t **record, struct error *err);

struct composition {
    const char *layer; /* the digest of a blob: a tar, perhaps compressed */
    const json_t
        *base; /* the `image` of a sandbox's configuration to put it on, whose ids it keeps; or NULL */
    bool host; /* without `base`: it holds the home and workspace of a `host` sandbox */
};

/* Writes a configuration and a manifest for a layer of our own making, then does image_register(). */
int image_compose(const struct image_store *store, const char *name, const struct composition *composition,
                  json_t **record, struct error *err);
/* Prints a record as a command's result, and returns the exit status. */
int image_show(json_t *record);
