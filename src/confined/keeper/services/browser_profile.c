#include "confined/keeper/services/browser_profile.h"

#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <inttypes.h>

#define FRESH_PROFILES SERVICE_RUNTIME "/browser"

enum {
    CLOSING_MS = 10000,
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
static const char check_room_script[] =
    "[ -d \"$1\" ] || exit 0; head -c 1048576 /dev/zero >\"$1/hutch-room\"; "
    "status=$?; rm -f \"$1/hutch-room\"; exit $status";

static json_t *command(const char *const *argv)
{
    return GUEST_REQUEST(exec, .argv = argv, .cwd = "/", .user = SERVICE_USER);
}

json_t *browser_profile_take(struct service *service, const json_t *opened, struct error *err)
{
    const struct args_browser_start *options = service->options.value;
    struct browser_facts *facts = service->facts.value;
    RECORD_FROM(monitor_mount, mount, opened);
    /* A name of its own keeps each profile fresh, even if an old one could not be removed. */
    AUTO_FREE char *path =
        opened ? xstrdup(mount.path ?: "") : xasprintf(FRESH_PROFILES "/%" PRId64, loop_now());
    AUTO_JSON json_t *text = json_string(path);
    if (!text || *path != '/') {
        fail(err, ERR_UNAVAILABLE, "the path of profile \"%s\" is not UTF-8, or not a full one: %s",
             options->profile_id, path);
        return NULL;
    }
    facts->profile = record_copy_text(facts, path);
    facts->profile_mode = opened ? "persistent" : "ephemeral";
    return command(opened ? ARGV("sh", "-c", CLEAR_PROFILE, "sh", path) : ARGV("rm", "-rf", FRESH_PROFILES));
}

void browser_profile_note_unsaved(struct service *service, const struct error *cause)
{
    const struct args_browser_start *options = service->options.value;
    struct browser_facts *facts = service->facts.value;
    struct error err;
    if (facts->unsaved)
        return;
    facts->unsaved = true;
    fail(&err, ERR_UNAVAILABLE,
         "the browser has stopped, but its latest logins were not saved in profile \"%s\": %s",
         options->profile_id, cause->message);
    error_hint(&err, "the profile has its earlier ones: check the disk's free space, and sign in again");
    service_note_unsaved(service, &err);
}

static void on_given_back(void *context, json_t *result, const struct error *err)
{
    service_tidied(context, err);
}

/* A sandbox that is ending gives it back anyway. Otherwise, even an earlier browser's may still be there. */
static void give_back(void *context, json_t *result, const struct error *unheeded)
{
    struct service *service = context;
    if (keeper_is_stopping(service->keeper))
        service_tidied(service, NULL);
    else
        monitor_call("close_profile", NULL, on_given_back, service);
}

static void on_room_checked(void *context, json_t *result, const struct error *err)
{
    RECORD_FROM(guest_exit, outcome, result);
    if (err || outcome.exit_code != 0)
        browser_profile_note_unsaved(context, err ?: FAILURE(ERR_UNAVAILABLE, "its disk is full"));
    give_back(context, NULL, NULL);
}

void browser_profile_close(struct service *service)
{
    struct mux *guest = service->keeper->guest.mux;
    struct browser_facts *facts = service->facts.value;
    const char *path = facts->profile;
    bool was_saved = facts->saving;
    facts->saving = false;
    if (after_prefix(path, FRESH_PROFILES "/"))
        mux_call(guest, command(ARGV("rm", "-rf", path)), CLOSING_MS, give_back, service);
    else if (was_saved && guest)
        mux_call(guest, command(ARGV("sh", "-c", check_room_script, "sh", path)), CLOSING_MS, on_room_checked,
                 service);
    else
        give_back(service, NULL, NULL);
}
