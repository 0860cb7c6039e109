#include "host/placement/profiles_on.h"

#include "host/placement/profiles.h"
#include "host/placement/remote_call.h"
#include "lib/base/state.h"

enum {
    CALL_MS = 60000
};

/* No sandbox is involved, so the site has nothing but its address. */
static int call(const struct placement *placement, const char *on, const char *operation, const char *id,
                json_t **result, struct error *err)
{
    if (placement->transport->create) {
        fail(err, ERR_INVALID_ARGUMENT, "on the %s placement, a profile belongs to its sandbox",
             placement->name);
        return error_hint(err, "it lasts as long as that does: `hutch ls` lists the sandboxes");
    }
    AUTO_JSON json_t *config = json_pack("{s:s}", "placement", on);
    const struct site site = {"profiles", store_root(err), -1, config};
    enum fate fate;
    if (!site.state_root || placement->check(&site, err) < 0)
        return -1;
    if (remote_call(&site, site.name, operation, json_pack("{s:s*}", "profile", id), CALL_MS, result, &fate,
                    err) < 0)
        return error_prefix(err, "%s", on);
    return 0;
}

int profile_list_on(const char *on, json_t **profiles, struct error *err)
{
    const struct placement *placement = placement_find(on, err);
    const char *root = placement ? store_root(err) : NULL;
    if (!root)
        return -1;
    if (!placement->transport)
        return profile_list(root, profiles, err);
    AUTO_JSON json_t *answer = NULL;
    if (call(placement, on, "list_profiles", NULL, &answer, err) < 0)
        return -1;
    json_t *listed = json_object_get(answer, "profiles");
    if (!json_is_array(listed))
        return fail(err, ERR_INTERNAL, "the guest gave no list of profiles");
    *profiles = json_incref(listed);
    return 0;
}

int profile_remove_on(const char *on, const char *id, struct error *err)
{
    const struct placement *placement = placement_find(on, err);
    const char *root = placement ? store_root(err) : NULL;
    if (!root)
        return -1;
    return placement->transport ? call(placement, on, "remove_profile", id, NULL, err)
                                : profile_remove(root, id, err);
}
