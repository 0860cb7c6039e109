#include "confined/keeper/services/browser_profile.h"

#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <inttypes.h>

#define FRESH_PROFILES SERVICE_RUNTIME "/browser"

enum {
    CLOSING_MS = 10000
};

/*
 * Links go first: one left by an earlier sandbox would aim Chromium's writes, and ours, at this one's files.
 * Chromium's own lock names the machine that made it, and only the same one may break it. Ours replaces it.
 */
#define CLEAR_PROFILE                                                                         \
    "find \"$1\" -type d ! -perm -700 -exec chmod u+rwx {} ';' -o -type l -exec rm -f {} +; " \
    "rm -rf \"$1\"/Singleton* \"$1\"/Default/Sessions " FRESH_PROFILES

/* Chromium says nothing of a write that failed. A disk that was full for it has at most its journals' room
 * now. */
#define CHECK_ROOM                                                                             \
    "[ -d \"$1\" ] || exit 0; head -c 1048576 /dev/zero >\"$1/hutch-room\"; status=$?; rm -f " \
    "\"$1/hutch-room\"; "                                                                      \
    "exit $status"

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

static json_t *script_request(const struct service *service, const char *script)
{
    return json_pack("{ss s[sssss] ss ss}", "op", "exec", "argv", "sh", "-c", script, "sh",
                     json_get_string(service->facts, "profile", ""), "cwd", "/", "user", SERVICE_USER);
}

json_t *browser_profile_clearing(const struct service *service)
{
    return browser_profile_is_persistent(service) ? script_request(service, CLEAR_PROFILE)
                                                  : removal_request(FRESH_PROFILES);
}

void browser_profile_note_unsaved(struct service *service, const struct error *cause)
{
    struct error err;
    if (json_get_bool(service->facts, "unsaved"))
        return;
    json_object_set_new(service->facts, "unsaved", json_true());
    fail(&err, ERR_UNAVAILABLE,
         "the browser has stopped, but its latest logins were not saved in profile \"%s\": %s",
         json_get_string(service->options, "profile_id", ""), cause->message);
    error_hint(&err, "the profile has its earlier ones: check the disk's free space, and sign in again");
    service_note_unsaved(service, &err);
}

static void give_back(void *context, json_t *result, const struct error *unheeded)
{
    struct service *service = context;
    const struct guest_link *guest = &service->keeper->guest;
    struct error err;
    /* A sandbox that is ending gives it back anyway. Otherwise, even an earlier browser's may still be there.
     */
    bool failed = !service->keeper->stopping && guest->placement->close_profile(&guest->site, &err) < 0;
    service_tidied(service, failed ? &err : NULL);
}

static void on_room_checked(void *context, json_t *result, const struct error *err)
{
    struct error full;
    fail(&full, ERR_UNAVAILABLE, "its disk is full");
    if (err || json_get_integer(result, "exit_code", 0) != 0)
        browser_profile_note_unsaved(context, err ?: &full);
    give_back(context, NULL, NULL);
}

void browser_profile_close(struct service *service)
{
    struct mux *guest = service->keeper->guest.mux;
    const char *path = json_get_string(service->facts, "profile", "");
    bool was_saved = json_object_del(service->facts, "saving") == 0;
    if (after_prefix(path, FRESH_PROFILES "/"))
        mux_call(guest, removal_request(path), CLOSING_MS, give_back, service);
    else if (was_saved && guest)
        mux_call(guest, script_request(service, CHECK_ROOM), CLOSING_MS, on_room_checked, service);
    else
        give_back(service, NULL, NULL);
}
