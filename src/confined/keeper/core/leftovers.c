#include "confined/keeper/core/operations.h"

#include "confined/proxy/grants.h"
#include "lib/base/log.h"
#include "lib/base/timespec.h"
#include "lib/io/waiters.h"
#include "model/arguments.h"
#include "model/protocol/guest.h"

#include <sys/param.h>
#include <sys/stat.h>

enum {
    SEARCH_MS = 10000,
    RESCUE_MS = 60000,
    NAMES_MAX = 8,
    NAME_LENGTH_MAX = 256,
};

struct search {
    struct keeper *keeper;
    uint64_t uses;
    leftovers_fn *done;
    void *context;
};

void leftovers_add_names(json_t *lines, const char *before, const json_t *names, const char *after)
{
    for (size_t i = 0; i < MIN(json_array_size(names), NAMES_MAX); i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "?";
        AUTO_FREE char *line = xasprintf("%s%.*s%s", before, NAME_LENGTH_MAX, name, after);
        json_array_append_new(lines, json_text(line));
    }
}

static void on_searched(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct search *search = context;
    RECORD_FROM(guest_left, found, result);
    AUTO_JSON json_t *left = json_array();
    AUTO_JSON json_t *secrets = grants_own_ids(search->keeper->grants);
    leftovers_add_names(left, "", found.files, "");
    leftovers_add_names(left, "the running program ", found.programs, "");
    leftovers_add_names(left, "the secret ", secrets, "");
    if (err)
        log_line("cannot tell what was left in the sandbox: %s", err->message);
    if (json_array_size(left) == 0 && (err || search->uses != search->keeper->uses))
        json_array_append_new(left, json_string(err ? "what could not be searched" : "what a call is doing"));
    search->done(search->context, left, found.lost);
}

/* When the last of the kits' steps had run for the first time. */
static int64_t set_up_ms(const struct site *site, int64_t made_ms)
{
    struct stat info;
    if (fstatat(site->dir_fd, KITS_FOLDER "/" KITS_PROGRESS, &info, 0) < 0)
        return made_ms;
    return timespec_ms(info.st_mtim);
}

void leftovers_find(struct keeper *keeper, bool rescue, leftovers_fn *done, void *context)
{
    const struct site *site = &keeper->guest.site;
    const struct config *config = site->settings;
    AUTO_FREE const char **targets = xcalloc(config->mounts.count + 1, sizeof(*targets));
    for (size_t i = 0; i < config->mounts.count; i++)
        targets[i] = config->mounts.items[i].target;
    int64_t made_ms = config->created_ms ?: config->created * 1000;
    struct search *search = NEW(struct search);
    *search = (struct search){keeper, keeper->uses, done, context};
    mux_call(keeper->guest.mux,
             GUEST_REQUEST(leftovers, .made_ms = made_ms, .set_up_ms = set_up_ms(site, made_ms),
                           .now_ms = loop_wall_clock(), .mounts = targets, .rescue = rescue),
             rescue ? RESCUE_MS : SEARCH_MS, on_searched, search);
}

struct release {
    struct keeper *keeper;
    struct channel *client; /* NULL once it has left */
    json_t *result;
};

/* The files for which it is kept may be in memory, and stay there after somebody has claimed it. */
static void promise_rescue(struct keeper *keeper)
{
    keeper->saved.rescues = true;
    keeper_save(keeper);
}

static void answer_client(void *context, json_t *unused, const struct error *err)
{
    AUTO_FREE struct release *release = context;
    AUTO_JSON json_t *result = release->result;
    if (err)
        log_line("%s", err->message);
    /* Without its mark, a released sandbox only stays out of `prune`. */
    if (release->client)
        channel_answer(release->client, result, result ? NULL : err);
}

static void on_release_searched(void *context, json_t *left, const char *lost)
{
    struct release *release = context;
    struct keeper *keeper = release->keeper;
    struct error err;
    if (!release->client || keeper_refusal(keeper, &err)) {
        answer_client(release, NULL, release->client ? &err : NULL);
        return;
    }
    bool is_untouched = json_array_size(left) == 0;
    release->result = json_pack("{s:O}", "left", left);
    if (!is_untouched)
        promise_rescue(keeper);
    /* One with a lease still has that end to come. */
    if (!is_untouched && !keeper->guest.site.settings->lease_ms)
        monitor_call("change", RECORD_JSON(monitor_change, .operation = "release"), answer_client, release);
    else
        answer_client(release, NULL, NULL);
    if (is_untouched)
        keeper_stop(keeper);
}

void handle_release(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_release, args, arguments);
    if (args.by_others && keeper->uses == 0) {
        channel_reply(client, json_pack("{s:[]}", "left"));
        return;
    }
    struct release *release = NEW(struct release);
    *release = (struct release){keeper, client};
    waiters_track(&release->client);
    leftovers_find(keeper, false, on_release_searched, release);
}

void handle_claim(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (keeper->guest.site.settings->kept || keeper->guest.site.settings->keep_work)
        promise_rescue(keeper);
    struct release *release = NEW(struct release);
    *release = (struct release){keeper, client};
    waiters_track(&release->client);
    monitor_call("change", RECORD_JSON(monitor_change, .operation = "claim"), answer_client, release);
}
