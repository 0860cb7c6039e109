#include "host/placement/profiles.h"

#include "host/placement/remote_call.h"
#include "lib/base/state.h"

enum {
    CALL_MS = 60000
};

/* No sandbox is involved, so the site has nothing but its address. */
static int call(const char *on, const char *operation, const char *id, struct remote_answer *answer,
                struct error *err)
{
    const struct site site = {"profiles", store_root(err), -1,
                              .settings = &(struct config){.placement = on, .template = "host"}};
    if (site_provides(&site, PROVIDES_OWN_PLACE)) {
        fail(err, ERR_INVALID_ARGUMENT, "on the %s placement, a profile belongs to its sandbox",
             site_kind(&site)->name);
        return error_hint(err, "it lasts as long as that does: `hutch ls` lists the sandboxes");
    }
    enum fate fate;
    if (transport_of(&site)->check(&site, err) < 0)
        return -1;
    if (remote_call(&site, operation, &(struct remote_request){.profile = id}, CALL_MS, answer, &fate, err) <
        0)
        return error_prefix(err, "%s", on);
    return 0;
}

int profile_list_on(const char *on, json_t **profiles, struct error *err)
{
    const struct placement_kind *kind = placement_kind_find(on, err);
    const char *root = kind ? store_root(err) : NULL;
    if (!root)
        return -1;
    if (kind->provides & PROVIDES_STATE_HERE)
        return profile_list(root, profiles, err);
    AUTO_RECORD struct remote_answer answer = {0};
    if (call(on, "list_profiles", NULL, &answer, err) < 0)
        return -1;
    if (!json_is_array(answer.profiles))
        return fail(err, ERR_INTERNAL, "the guest gave no list of profiles");
    *profiles = json_incref(answer.profiles);
    return 0;
}

int profile_remove_on(const char *on, const char *id, struct error *err)
{
    const struct placement_kind *kind = placement_kind_find(on, err);
    const char *root = kind ? store_root(err) : NULL;
    if (!root)
        return -1;
    return kind->provides & PROVIDES_STATE_HERE ? profile_remove(root, id, err)
                                                : call(on, "remove_profile", id, NULL, err);
}
