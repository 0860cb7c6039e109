/* Giving an image its name, which takes nothing from another image unless the user asked for that. */
#pragma once

#include "host/catalog/catalog.h"
#include "host/image/store.h"

struct naming {
    const char *name;   /* from catalog_name() */
    bool force;         /* any image of that name may be replaced */
    const char *source; /* the reference that it is pulled from, whose earlier image may be; or NULL */
    const char *mirror; /* the reference that served it in the source's stead; or NULL */
};

/* ERR_ALREADY_EXISTS if the name is not to be had. Ask before the work, which might be for nothing. */
int naming_check(const struct image_store *store, const struct naming *naming, struct error *err);
/* Checks again and writes the record, in one step. */
int naming_commit(const struct image_store *store, const struct naming *naming, const json_t *record,
                  struct error *err);
