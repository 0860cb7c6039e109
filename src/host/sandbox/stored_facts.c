#include "host/sandbox/stored_facts.h"

#include "host/sandbox/store.h"

void restate_stored_facts(const char *name, json_t *status)
{
    static const char *const facts[] = {"created", "template", "placement", "artifacts_dir", "mounts",
                                        "network", "limits",   "labels",    "lease_ms",      "kept"};
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *stored =
        status && site_read(&site, name, IGNORE_ERROR) == 0 ? site_describe(&site, "") : NULL;
    json_object_set_new(status, "name", json_text(name));
    FOR_EACH(fact, facts)
        if (json_object_set(status, *fact, json_object_get(stored, *fact)) < 0)
            json_object_del(status, *fact);
}
