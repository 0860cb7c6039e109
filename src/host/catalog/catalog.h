/*
 * Reading the image store, which is `images` in the state folder. Only hutch-image writes there.
 *
 *   lock                flock(): shared by all who read or add, and exclusive to delete what is unused
 *   names/              flock(): exclusive, to check that a name is free and write its record
 *   names/FILE.json     a record: an image exists as long as this does
 *   blobs/HEX           manifests, configurations and layers as they came, by SHA-256
 *   layers/IDS/HEX/     a layer unpacked for overlayfs, by the SHA-256 of its uncompressed tar; or, if
 *                       that leaves out parent folders, by a digest that covers the layers below too
 *   layers/IDS/stage-*  layers that are being unpacked
 *   tmp/                other work in progress
 *
 * A sandbox's configuration has `image`: a copy of id, host, ids, env and layers. So its layers stay, and it
 * keeps them, whatever becomes of the name.
 */
#pragma once

#include "model/options/config.h"

#define CATALOG_FOLDER "images"

enum {
    CATALOG_VERSION = 1,
    CATALOG_LAYERS_MAX = 256,
    CATALOG_NAME_MAX = 230
};

// clang-format off
RECORD(catalog_entry,
    (INTEGER, version),
    (TEXT, name, .otherwise_text = ""),
    (TEXT, id, .otherwise_text = ""), /* the manifest's digest */
    (INTEGER, created),
    (INTEGER, size), /* of its blobs */
    (BOOL, host),    /* a snapshot of a `host` sandbox: only its /home/agent and /workspace are used */
    (TEXT, ids, .otherwise_text = ""), /* the ids_name() that its layers were unpacked for */
    (JSON, env),
    (STRV, layers),     /* HEX, lowest first */
    (JSON, why_one_id), /* an error, unless it is `host` or has more ids */
    (TEXT, source),     /* the full reference that it was pulled from */
    (TEXT, mirror),     /* the one that served it in that one's stead */
    (TEXT, detail));    /* only in a listing: why the rest cannot be read */
// clang-format on

/* The name as records have it, without a final ":latest". To be freed. NULL if no image can be named so. */
char *catalog_name(const char *given, struct error *err);
/* Where that name's record is, relative to CATALOG_FOLDER. To be freed. */
char *catalog_record_path(const char *name);
/* The names that have a record, sorted. They come from the folder unchecked. */
int catalog_list(const char *state_root, char ***names, struct error *err);
/* Creates the store if need be, and returns a descriptor that holds its lock, shared. */
int catalog_hold(const char *state_root, struct error *err);
/* ERR_NOT_FOUND comes with a hint on how to get the image. */
int catalog_load(const char *state_root, const char *given, struct catalog_entry *record, struct error *err);
/* The part of a record that a sandbox's configuration keeps, borrowed. */
struct image_config catalog_image(const struct catalog_entry *record);
