/* Asking sandboxes how they are, all at once. */
#include "model/status.h"
#include "host/placement/remote_state.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "model/runtime.h"

#include <sys/queue.h>

enum {
    SILENCE_MS = 1500
};

/*
 * The keepers that have yet to answer. They are given up after a silence, and not at a deadline, as the last
 * of thousands may be late only because it shares the machine with the others.
 */
struct survey {
    LIST_HEAD(, inquiry) pending;
    struct timer *silence;
};

struct inquiry {
    LIST_ENTRY(inquiry) link;
    struct survey *survey;
    json_t *status; /* what the folder tells, until the keeper tells better */
    struct mux *keeper;
    struct channel *channel;
    char *name;
};

static void on_status(void *context, json_t *result, const struct error *err)
{
    struct inquiry *inquiry = context;
    if (result) {
        restate_stored_facts(inquiry->name, result);
        json_object_update(inquiry->status, result);
        timer_start(inquiry->survey->silence, SILENCE_MS);
    } else {
        json_object_set_new(inquiry->status, "detail", json_text(err->message));
    }
    mux_destroy(inquiry->keeper);
    LIST_REMOVE(inquiry, link);
    free(inquiry->name);
    free(inquiry);
}

static void on_silence(void *context)
{
    struct survey *survey = context;
    const struct error *err =
        FAILURE(ERR_TIMEOUT, "the sandbox did not answer within %.3g s", SILENCE_MS / 1000.0);
    for (struct inquiry *inquiry = LIST_FIRST(&survey->pending), *next; inquiry; inquiry = next) {
        next = LIST_NEXT(inquiry, link);
        channel_cancel(inquiry->channel);
        on_status(inquiry, NULL, err);
    }
}

static void await_answers(struct survey *survey)
{
    survey->silence = timer_after(SILENCE_MS, on_silence, survey);
    while (!LIST_EMPTY(&survey->pending))
        loop_turn();
    timer_destroy(survey->silence);
}

static json_t *describe_stopped(const struct site *site)
{
    AUTO_JSON json_t *stored = NULL;
    json_read_file(site->dir_fd, RUNTIME_FILE, RUNTIME_VERSION, &stored, IGNORE_ERROR);
    RECORD_FROM(runtime, runtime, stored);
    const struct computer_config *computer = site->settings->computer;
    const char *name;
    json_t *services = json_object(), *record;
    json_object_foreach(runtime.services, name, record)
        json_object_set_new(services, name, RECORD_JSON(service_status, .status = "stopped"));
    for (size_t i = 0; computer && i < computer->apps.count; i++)
        json_object_set_new(services, computer->apps.items[i].name,
                            RECORD_JSON(service_status, .status = "stopped"));
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    json_t *status = site_describe(site, last.state ?: "stopped");
    json_object_update_new(
        status, json_pack("{s:o, s:s*}", "services", services, "detail", last.detail ?: runtime.lost));
    return status;
}

/* The result is complete after await_answers(). */
static json_t *inquire(const struct site *site, struct survey *survey)
{
    struct error err;
    struct mux *keeper = NULL;
    if (keeper_is_alive(site)) {
        keeper = client_connect_site(site, &err);
    } else {
        const struct placement *placement = site_placement(site, &err);
        if (placement && !placement->is_running(site))
            return describe_stopped(site);
        if (placement)
            fail(&err, ERR_UNAVAILABLE, "it runs without a keeper; `hutch start %s` gives it a new one",
                 site->name);
    }
    json_t *status = site_describe(site, "unreachable");
    if (!keeper) {
        json_object_set_new(status, "detail", json_text(err.message));
        return status;
    }
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry =
        (struct inquiry){.survey = survey, .status = status, .keeper = keeper, .name = xstrdup(site->name)};
    LIST_INSERT_HEAD(&survey->pending, inquiry, link);
    inquiry->channel = channel_open(keeper, json_pack("{s:s, s:s}", "op", "status", "name", site->name));
    channel_watch(inquiry->channel, NULL, on_status, inquiry);
    return status;
}

int sandbox_status(const char *name, json_t **status, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, name, err) < 0)
        return -1;
    struct survey survey = {0};
    *status = inquire(&site, &survey);
    await_answers(&survey);
    return 0;
}

/* Nobody will come back for a folder with no configuration, or for a sandbox with no keeper whose time is up.
 */
static bool is_abandoned(struct site *site)
{
    struct error err;
    bool unwanted = site_load(site, &err) < 0
                        ? err.code == ERR_NOT_FOUND
                        : site->settings->throwaway || (lease_is_over(site) && !site->settings->keep_work);
    /* Clearing a remote one could take minutes, so it is listed, for its owner to remove. */
    return unwanted && !keeper_is_alive(site) && site_provides(site, PROVIDES_QUICK_CALLS);
}

static void sweep(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, 0, IGNORE_ERROR) < 0 || !is_abandoned(&site))
        return;
    const struct placement *placement = site_placement(&site, IGNORE_ERROR);
    if (placement && placement->kill(&site, IGNORE_ERROR) == 0)
        site_erase(&site, false, IGNORE_ERROR);
}

/* A stopped sandbox whose lease has no recorded end, as after a power cut, gets a whole one from now. */
static void begin_lease(const struct site *site)
{
    if (!site->settings->lease_ms || lease_read_end(site) != LEASE_NOT_BEGUN || keeper_is_alive(site))
        return;
    AUTO_JSON json_t *result = NULL;
    lease_renew_stopped(site->name, NULL, &result, IGNORE_ERROR);
}

int sandbox_list(json_t **list, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    raise_file_limit();

    *list = json_array();
    struct survey survey = {0};
    for (char **name = names; *name; name++) {
        AUTO_SITE struct site site = SITE_INIT;
        struct error problem;
        if (site_open(&site, *name, false, &problem) < 0)
            continue;
        clear_dead_drafts(site.dir_fd, ".");
        if (is_abandoned(&site)) {
            sweep(*name);
        } else if (site.is_loaded || site_load(&site, &problem) == 0) {
            begin_lease(&site);
            json_array_append_new(*list, inquire(&site, &survey));
        } else if (problem.code != ERR_NOT_FOUND) {
            json_t *damaged = site_describe(&site, "unreachable");
            json_object_set_new(damaged, "detail", json_text(problem.message));
            json_array_append_new(*list, damaged);
        }
    }
    await_answers(&survey);
    return 0;
}
