#include "host/image/inventory.h"

#include "host/catalog/catalog.h"
#include "host/sandbox/store.h"

static json_t *unreadable(const char *name, const struct error *problem)
{
    return json_pack("{s:o, s:o}", "name", json_text(name), "detail", json_text(problem->message));
}

int inventory_images(const struct image_store *store, json_t **records, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (catalog_list(store->state_root, &names, err) < 0)
        return -1;
    *records = json_array();
    for (char **name = names; *name; name++) {
        json_t *record;
        struct error problem;
        if (catalog_read(store->state_root, *name, &record, &problem) == 0)
            json_array_append_new(*records, record);
        else if (problem.code != ERR_NOT_FOUND)
            json_array_append_new(*records, unreadable(*name, &problem));
    }
    return 0;
}

int inventory_sandboxes(json_t **configs, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    *configs = json_array();
    for (char **name = names; *name; name++) {
        AUTO_SITE struct site site = SITE_INIT;
        struct error problem;
        if (site_open(&site, *name, false, &problem) == 0 && site_load(&site, &problem) == 0)
            json_array_append(*configs, site.config);
        else if (problem.code != ERR_NOT_FOUND)
            json_array_append_new(*configs, unreadable(*name, &problem));
    }
    return 0;
}
