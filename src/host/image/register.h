/* From blobs to an image with a name. */
#pragma once

#include "host/image/naming.h"

/*
 * Names the image whose OCI or Docker manifest, configuration and layers are blobs by now. It unpacks the
 * layers that the store lacks, checks them against the configuration, and gives the record.
 */
int image_register(const struct image_store *store, const struct naming *naming, const char *manifest_digest,
                   struct catalog_entry *record, struct error *err);

struct composition {
    const char *layer; /* the digest of a blob: a tar, perhaps compressed */
    /* The image to put it on, whose ids it keeps; or NULL. */
    const struct image_config *base;
    bool host; /* without `base`: it holds the home and workspace of a `host` sandbox */
};

/* Writes a configuration and a manifest for a layer of our own making, then does image_register(). */
int image_compose(const struct image_store *store, const struct naming *naming,
                  const struct composition *composition, struct catalog_entry *record, struct error *err);
