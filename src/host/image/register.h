/* From blobs to an image with a name. */
#pragma once

#include "host/catalog/catalog.h"
#include "host/image/store.h"

/* A name takes nothing from another image unless the user asked for that. */
struct naming {
    const char *name;   /* from catalog_name() */
    bool force;         /* any image of that name may be replaced */
    const char *source; /* the reference that it is pulled from, whose earlier image may be; or NULL */
    const char *mirror; /* the reference that served it in the source's stead; or NULL */
};

/* ERR_ALREADY_EXISTS if the name is not to be had. Ask before the work, which might be for nothing. */
int naming_check(const struct image_store *store, const struct naming *naming, struct error *err);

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
