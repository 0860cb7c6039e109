/* What refers to the store's blobs and layers. */
#pragma once

#include "host/image/store.h"

/* Each gives an array, sorted by name. What cannot be read is there as {name, detail}. */
int inventory_images(const struct image_store *store, json_t **records, struct error *err);
/* The configurations of sandboxes, running or not. */
int inventory_sandboxes(json_t **configs, struct error *err);
