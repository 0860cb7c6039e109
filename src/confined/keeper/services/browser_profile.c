#include "confined/keeper/services/browser_profile.h"

#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <inttypes.h>

#define FRESH_PROFILES SERVICE_RUNTIME "/browser"

enum {
    CLEARING_MS = 60000,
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
#define CHECK_ROOM                                                                             \
    "[ -d \"$1\" ] || exit 0; head -c 1048576 /dev/zero >\"$1/hutch-room\"; status=$?; rm -f " \
    "\"$1/hutch-room\"; "                                                                      \
    "exit $status"

static json_t *command(const char *const *argv)
{
    return GUEST_REQUEST(exec, .argv = argv, .cwd = "/", .user = SERVICE_USER);
}

void browser_profile_open(struct service *service, service_answer_fn *next)
{
    const struct guest_link *guest = &service->keeper->guest;
    const struct args_browser_start *options = service->options.value;
    struct browser_facts *facts = service->facts.value;
    AUTO_FREE char *path = NULL;
    struct error err;
    /* A name of its own keeps each profile fresh, even if an old one could not be removed. */
    if (!options->profile_id) {
        path = xasprintf(FRESH_PROFILES "/%" PRId64, loop_now());
    } else if (guest->placement->open_profile(&guest->site, options->profile_id, &path, &err) < 0) {
        service_fail(service, &err);
        return;
    }
    AUTO_JSON json_t *text = json_string(path);
    if (!text) {
        fail(&err, ERR_UNAVAILABLE, "the path of profile \"%s\" is not UTF-8: %s", options->profile_id, path);
        service_fail(service, &err);
        return;
    }
    facts->profile = record_copy_text(facts, path);
    facts->profile_mode = options->profile_id ? "persistent" : "ephemeral";
    service_ask(service,
                command(options->profile_id ? ARGV("sh", "-c", CLEAR_PROFILE, "sh", path)
                                            : ARGV("rm", "-rf", FRESH_PROFILES)),
                CLEARING_MS, next);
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

static void give_back(void *context, json_t *result, const struct error *unheeded)
{
    struct service *service = context;
    const struct guest_link *guest = &service->keeper->guest;
    struct error err;
    /* A sandbox that is ending gives it back anyway. Otherwise, even an earlier browser's may still be there.
     */
    bool failed =
        !keeper_is_stopping(service->keeper) && guest->placement->close_profile(&guest->site, &err) < 0;
    service_tidied(service, failed ? &err : NULL);
}

static void on_room_checked(void *context, json_t *result, const struct error *err)
{
    struct error full;
    fail(&full, ERR_UNAVAILABLE, "its disk is full");
    RECORD_FROM(guest_exit, outcome, result);
    if (err || outcome.exit_code != 0)
        browser_profile_note_unsaved(context, err ?: &full);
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
        mux_call(guest, command(ARGV("sh", "-c", CHECK_ROOM, "sh", path)), CLOSING_MS, on_room_checked,
                 service);
    else
        give_back(service, NULL, NULL);
}
