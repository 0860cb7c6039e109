/* Blobs: files that are named by their SHA-256, and get that name only once they are whole. */
#pragma once

#include "host/image/store.h"

#include <openssl/types.h>

enum {
    DIGEST_SIZE = sizeof("sha256:") + 64,
    DOCUMENT_MAX = 4 << 20 /* of an index, a manifest or a configuration */
};

#define BLOB_MAX (128ULL << 30) /* as it comes, and once decompressed */

/* The hex digits of a digest that has been checked. */
static inline const char *digest_hex(const char *digest)
{
    return digest + sizeof("sha256:") - 1;
}

EVP_MD_CTX *digest_begin(void);
/* Frees the hash. */
void digest_end(EVP_MD_CTX *hash, char digest[DIGEST_SIZE]);
void digest_of_text(const char *text, char digest[DIGEST_SIZE]);

/* Returns a descriptor. `size` may be NULL. */
int blob_open(const struct image_store *store, const char *digest, int64_t *size, struct error *err);
/* Stores a whole blob, unless `expected` is set and is not its digest. */
int blob_put(const struct image_store *store, const void *data, size_t length, const char *expected,
             char digest[DIGEST_SIZE], struct error *err);
int blob_put_json(const struct image_store *store, const json_t *document, char digest[DIGEST_SIZE],
                  struct error *err);

/* Accepts only "sha256:" and 64 lower-case hex digits. Functions that take a digest check it themselves. */
int digest_check(const char *digest, struct error *err);
/* Reads all of it, as a power cut can tear a blob that no record names yet. */
bool blob_is_intact(const struct image_store *store, const char *digest);
int blob_read_json(const struct image_store *store, const char *digest, json_t **document, struct error *err);

struct blob_writer;
struct blob_writer *blob_begin(const struct image_store *store, struct error *err);
int blob_write(struct blob_writer *writer, const void *data, size_t length, struct error *err);
/* Stores the blob, unless `expected` is set and is not its digest. The writer can then only be closed. */
int blob_commit(struct blob_writer *writer, const char *expected, char digest[DIGEST_SIZE],
                struct error *err);
/* Frees the writer, which may be NULL, and deletes what it has not committed. */
void blob_close(struct blob_writer **closing);
#define AUTO_BLOB __attribute__((cleanup(blob_close)))
