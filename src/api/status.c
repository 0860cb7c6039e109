/* Asking sandboxes how they are, all at once. */
#include "api/config.h"
#include "api/sandbox.h"
#include "api/store.h"
#include "base/file.h"
#include "placement/remote.h"

enum {
    ANSWER_MS = 1500
};

struct inquiry {
    json_t *status; /* what the folder tells, until the keeper tells better */
    struct mux *keeper;
    size_t *pending;
};

static void on_status(void *context, json_t *result, const struct error *err)
{
    struct inquiry *inquiry = context;
    if (result)
        json_object_update(inquiry->status, result);
    else
        json_object_set_new(inquiry->status, "detail", json_text(err->message));
    mux_destroy(inquiry->keeper);
    --*inquiry->pending;
    free(inquiry);
}

static json_t *describe_stopped(const struct site *site)
{
    json_t *status = site_describe(site, "stopped");
    AUTO_JSON json_t *runtime = NULL;
    struct error ignored;
    json_read_file(site->dir_fd, RUNTIME_FILE, RUNTIME_VERSION, &runtime, &ignored);
    const char *name;
    json_t *record;
    json_object_foreach(json_object_get(runtime, "services"), name, record)
        json_object_set_new(json_object_get(status, "services"), name,
                            json_pack("{s:s}", "status", "stopped"));
    size_t index;
    json_array_foreach(json_object_get(json_object_get(site->config, "computer"), "apps"), index, record)
        json_object_set_new(json_object_get(status, "services"), json_get_string(record, "name", ""),
                            json_pack("{s:s}", "status", "stopped"));
    return status;
}

/* The result is complete once *pending has dropped to 0. */
static json_t *inquire(const struct site *site, size_t *pending)
{
    struct error err;
    struct mux *keeper = NULL;
    if (keeper_is_alive(site)) {
        keeper = client_connect_site(site, &err);
    } else {
        const struct placement *placement = site_placement(site, &err);
        if (placement && !placement->is_running(site)) {
            json_t *status = describe_stopped(site);
            remote_describe(site, status);
            return status;
        }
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
    *inquiry = (struct inquiry){status, keeper, pending};
    ++*pending;
    mux_call(keeper, json_pack("{s:s, s:s}", "op", "status", "name", site->name), ANSWER_MS, on_status,
             inquiry);
    return status;
}

int sandbox_status(const char *name, json_t **status, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open(&site, name, false, err) < 0 || site_load(&site, err) < 0)
        return -1;
    size_t pending = 0;
    *status = inquire(&site, &pending);
    while (pending > 0)
        loop_turn();
    return 0;
}

/* Nobody will come back for a folder with no configuration, or a throwaway sandbox with no keeper. */
static bool is_abandoned(struct site *site)
{
    struct error err;
    bool unwanted =
        site_load(site, &err) == 0 ? json_get_bool(site->config, "throwaway") : err.code == ERR_NOT_FOUND;
    if (!unwanted || keeper_is_alive(site))
        return false;
    /* Clearing a remote one could take minutes, so it is listed, for its owner to remove. */
    const struct placement *placement = site_placement(site, &err);
    return !placement || !placement->transport;
}

static void sweep(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct error ignored;
    if (site_open_locked(&site, name, false, 0, &ignored) < 0 || !is_abandoned(&site))
        return;
    const struct placement *placement = site_placement(&site, &ignored);
    if (placement && placement->kill(&site, &ignored) == 0)
        site_erase(&site, false, &ignored);
}

int sandbox_list(json_t **list, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    raise_file_limit();

    *list = json_array();
    size_t pending = 0;
    for (char **name = names; *name; name++) {
        AUTO_SITE struct site site = SITE_INIT;
        struct error problem;
        if (site_open(&site, *name, false, &problem) < 0)
            continue;
        if (is_abandoned(&site)) {
            sweep(*name);
        } else if (site.config || site_load(&site, &problem) == 0) {
            json_array_append_new(*list, inquire(&site, &pending));
        } else if (problem.code != ERR_NOT_FOUND) {
            json_t *damaged = site_describe(&site, "unreachable");
            json_object_set_new(damaged, "detail", json_text(problem.message));
            json_array_append_new(*list, damaged);
        }
    }
    while (pending > 0)
        loop_turn();
    return 0;
}
