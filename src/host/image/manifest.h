/* OCI's documents: indexes, manifests and configurations. */
#pragma once

#include "host/catalog/catalog.h"
#include "host/image/layers.h"

#define OCI_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"

// clang-format off
RECORD(oci_platform,
    (TEXT, os, .otherwise_text = ""), (TEXT, architecture, .otherwise_text = ""), (TEXT, variant, .otherwise_text = ""));
RECORD(oci_annotations,
    (TEXT, name, .key = "io.containerd.image.name"), (TEXT, reference, .key = "org.opencontainers.image.ref.name"));
RECORD(oci_descriptor,
    (TEXT, mediaType, .otherwise_text = ""),
    (TEXT, digest, .otherwise_text = ""),
    (INTEGER, size, .otherwise = -1),
    (OPTIONAL(oci_platform), platform),
    (OBJECT(oci_annotations), annotations, .omit_default = true));
/* A manifest or, if it has `manifests`, an index. The order of the members decides the digest of our own. */
RECORD(oci_document,
    (INTEGER, schemaVersion),
    (TEXT, mediaType),
    (OPTIONAL(oci_descriptor), config),
    (LIST(oci_descriptor), layers, .omit_default = true),
    (JSON, manifests));
/* An item of the manifest.json of `docker save`. */
RECORD(docker_image, (TEXT, Config, .otherwise_text = ""), (JSON, RepoTags), (JSON, Layers));

/* What we use of a configuration. The lists are the document's own, so that a snapshot can add to them. */
RECORD(oci_settings, (JSON, Env), (JSON, Labels));
RECORD(oci_rootfs, (JSON, diff_ids));
RECORD(oci_config, (OBJECT(oci_settings), config), (OBJECT(oci_rootfs), rootfs), (JSON, history));
// clang-format on

/* What a manifest and its configuration say, checked. */
struct manifest {
    char config_digest[DIGEST_SIZE];
    json_t *config; /* whole, with all that we do not know */
    struct oci_config parts;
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
/* Reads a stored one, in place of what `document` had. */
int document_read(const struct image_store *store, const char *digest, struct oci_document *document,
                  struct error *err);
/* Likewise, the descriptor for this machine among an index's `manifests`. The error lists the others. */
int index_choose(const json_t *manifests, struct oci_descriptor *chosen, struct error *err);

/* This machine's, as OCI spells it. */
const char *oci_architecture(void);
