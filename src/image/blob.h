/* More of blobs, for the store's own files. The rest is in store.h. */
#pragma once

#include "image/store.h"

#include <openssl/types.h>

#define BLOB_MAX (128ULL << 30) /* as it comes, and once decompressed */

/* The hex digits of a digest that has been checked. */
static inline const char *digest_hex(const char *digest)
{
    return digest + sizeof("sha256:") - 1;
}

EVP_MD_CTX *digest_begin(void);
/* Frees the hash. */
void digest_end(EVP_MD_CTX *hash, char digest[DIGEST_SIZE]);

/* Returns a descriptor. `size` may be NULL. */
int blob_open(const struct image_store *store, const char *digest, int64_t *size, struct error *err);
int blob_put_json(const struct image_store *store, const json_t *document, char digest[DIGEST_SIZE],
                  struct error *err);
