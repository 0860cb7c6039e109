/* OCI's documents: indexes, manifests and configurations. */
#pragma once

#include "host/catalog/catalog.h"
#include "host/image/layers.h"

#define OCI_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"

/* What a manifest and its configuration say, checked. */
struct manifest {
    char config_digest[DIGEST_SIZE];
    json_t *config;
    bool is_docker; /* it has Docker's media types */
    int64_t size;   /* of the configuration and the layers */
    size_t count;
    struct layer layers[CATALOG_LAYERS_MAX];
};

/* Checks that the blobs which it names are there, with their sizes, and are for this machine. */
int manifest_read(const struct image_store *store, const char *digest, struct manifest *manifest,
                  struct error *err);
void manifest_finish(struct manifest *manifest);
#define AUTO_MANIFEST __attribute__((cleanup(manifest_finish)))

/* Puts a blob on top, with no diff id yet. */
int manifest_add_layer(struct manifest *manifest, const char *blob, struct error *err);
/* An OCI manifest that names `config_digest` and the layers. */
json_t *manifest_document(const struct image_store *store, const struct manifest *manifest,
                          struct error *err);
/* Stores that. */
int manifest_write(const struct image_store *store, const struct manifest *manifest, char digest[DIGEST_SIZE],
                   struct error *err);
/* The descriptor of the manifest for this machine in a multi-arch index, borrowed. The error lists the rest.
 */
const json_t *index_choose(const json_t *index, struct error *err);

/* This machine's, as OCI spells it. */
const char *oci_architecture(void);
