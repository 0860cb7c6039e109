#include "model/status.h"

#include "model/placement.h"

#include <string.h>

void status_describe(const struct site *site, const char *state, struct sandbox_status *status)
{
    const struct config *config = site->settings;
    /* A container that Hutch did not make runs neither the host's files nor an image that we know. */
    bool has_template = site->is_loaded && (!is_adopted(site) || site_provides(site, PROVIDES_OWN_IMAGES));
    *status = (struct sandbox_status){.name = site->name,
                                      .state = state,
                                      .template = has_template ? config->template : "",
                                      .placement = site->is_loaded ? config->placement : "",
                                      .control = "agent",
                                      .created = config->created,
                                      .mounts = {config->mounts.items, config->mounts.count},
                                      .network = site->is_loaded ? &site->settings->network : NULL,
                                      .limits = config->limits,
                                      .labels = config->labels,
                                      .spare = config->spare,
                                      .kept = config->kept,
                                      .lease_ends_ms = -1};
    AUTO_FREE char *artifacts = store_artifacts_dir(site);
    status->artifacts_dir = record_copy_text(status, artifacts);
    status->kits.count = config->kits.count;
    status->kits.items = record_allocate(status, config->kits.count * sizeof(struct kit_config));
    for (size_t i = 0; i < config->kits.count; i++) {
        struct kit_config *kit = &status->kits.items[i];
        *kit = config->kits.items[i];
        kit->env = NULL;
        size_t size = kit->ports.count * sizeof(struct kit_port); /* copied, as a keeper adds their URLs */
        kit->ports.items = size ? memcpy(record_allocate(status, size), kit->ports.items, size) : NULL;
    }
}

json_t *status_to_json(const struct sandbox_status *status)
{
    json_t *json = record_write(&sandbox_status_record, status);
    if (!status->isolation.ids)
        json_object_set_new(json, "isolation", json_object());
    if (!status->services)
        json_object_set_new(json, "services", json_object());
    return json;
}

void status_find_service(const struct sandbox_status *status, const char *name,
                         struct service_status *service)
{
    record_read(&service_status_record, json_object_get(status->services, name), service, NULL);
}
