#include "keeper/browser_profile.h"

#include "base/inside.h"
#include "base/text.h"

#include <inttypes.h>

#define FRESH_PROFILES SERVICE_RUNTIME "/browser"

enum {
    REMOVAL_MS = 60000
};

/*
 * Links go first: one left by an earlier sandbox would aim Chromium's writes, and ours, at this one's files.
 * Chromium's own lock names the machine that made it, and only the same one may break it. Ours replaces it.
 */
#define CLEAR_PROFILE                                                                         \
    "find \"$1\" -type d ! -perm -700 -exec chmod u+rwx {} ';' -o -type l -exec rm -f {} +; " \
    "rm -rf \"$1\"/Singleton* \"$1\"/Default/Sessions " FRESH_PROFILES

bool browser_profile_is_persistent(const struct service *service)
{
    return json_object_get(service->options, "profile_id");
}

int browser_profile_open(struct service *service, struct error *err)
{
    const struct guest_link *guest = &service->keeper->guest;
    const char *id = json_get_string(service->options, "profile_id", NULL);
    AUTO_FREE char *path = NULL;
    /* A name of its own keeps each profile fresh, even if an old one could not be removed. */
    if (!id)
        path = xasprintf(FRESH_PROFILES "/%" PRId64, loop_now());
    else if (guest->placement->open_profile(&guest->site, id, &path, err) < 0)
        return -1;
    json_t *text = json_string(path);
    if (!text)
        return fail(err, ERR_UNAVAILABLE, "the path of profile \"%s\" is not UTF-8: %s", id, path);
    json_object_update_new(service->facts, json_pack("{so ss}", "profile", text, "profile_mode",
                                                     id ? "persistent" : "ephemeral"));
    return 0;
}

static json_t *removal_request(const char *path)
{
    return json_pack("{ss s[sss] ss ss}", "op", "exec", "argv", "rm", "-rf", path, "cwd", "/", "user",
                     SERVICE_USER);
}

json_t *browser_profile_clearing(const struct service *service)
{
    if (!browser_profile_is_persistent(service))
        return removal_request(FRESH_PROFILES);
    return json_pack("{ss s[sssss] ss ss}", "op", "exec", "argv", "sh", "-c", CLEAR_PROFILE, "sh",
                     json_get_string(service->facts, "profile", ""), "cwd", "/", "user", SERVICE_USER);
}

int browser_profile_close(struct service *service, struct error *err)
{
    const struct guest_link *guest = &service->keeper->guest;
    const char *path = json_get_string(service->facts, "profile", "");
    if (after_prefix(path, FRESH_PROFILES "/"))
        mux_call(guest->mux, removal_request(path), REMOVAL_MS, NULL, NULL);
    /* A sandbox that is ending gives it back anyway. Otherwise, even an earlier browser's may still be there.
     */
    return service->keeper->stopping ? 0 : guest->placement->close_profile(&guest->site, err);
}
