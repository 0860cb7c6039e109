#include "host/sandbox/client.h"

#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/permit.h"
#include "host/sandbox/rules.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>

enum {
    PERMIT_TRIES = 100,
    LOCK_SECONDS = 30
};

struct mux *client_from_fd(int fd)
{
    return mux_create(stream_from_fd(fd), &(struct mux_setup){.side = MUX_CALLER,
                                                              .json_max = CLIENT_JSON_MAX,
                                                              .peer_json_max = CLIENT_JSON_MAX});
}

struct mux *client_connect_site(const struct site *site, struct error *err)
{
    int fd = unix_connect(site->dir_fd, KEEPER_SOCKET, err);
    return fd < 0 ? NULL : client_from_fd(fd);
}

struct mux *client_connect(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open(&site, name, false, err) < 0)
        return NULL;
    struct mux *keeper = client_connect_site(&site, err);
    bool refused = !keeper && err->errnum == ECONNREFUSED; /* as by a keeper that is ending a stop */
    if (keeper || site_load(&site, err) < 0)
        return keeper;
    if (!refused && keeper_is_alive(&site)) {
        error_prefix(err, "sandbox \"%s\" is unreachable", name);
        error_hint(err, "`hutch stop %s` keeps its files; then start it again", name);
    } else {
        const struct placement *placement = site_placement(&site, err);
        fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" %s", name,
             placement && !keeper_is_alive(&site) && placement->is_running(&site) ? "has no keeper"
                                                                                  : "is stopped");
        error_hint(err, "hutch start %s", name);
    }
    return NULL;
}

json_t *client_request(const char *operation, json_t *arguments)
{
    json_t *request = json_pack("{s:s}", "op", operation);
    json_object_update_missing(request, arguments);
    return request;
}

struct call {
    bool done;
    json_t *result;
    struct error *err;
};

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    call->done = true;
    call->result = json_incref(result);
    if (err)
        *call->err = *err;
}

int client_call(struct mux *keeper, json_t *request, int64_t milliseconds, json_t **result, struct error *err)
{
    struct call call = {.err = err};
    mux_call(keeper, request, milliseconds, on_answer, &call);
    loop_until(&call.done);
    if (!call.result)
        return -1;
    if (result)
        *result = call.result;
    else
        json_decref(call.result);
    return 0;
}

/* A keeper could report a change that it never passed on to its monitor. */
static int check_stored(const char *name, const char *operation, const json_t *arguments, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    bool is_claim = streq(operation, "claim");
    if (!is_claim && (!after_prefix(operation, "net_") || streq(operation, "net_log")))
        return 0;
    if (site_read(&site, name, err) < 0)
        return -1;
    const struct config *config = site.settings;
    if (is_claim ? !config->kept && (!config->keep_work || config->lease_ms)
                 : rules_reflect(&site, operation, arguments))
        return 0;
    fail(err, ERR_INTERNAL, "sandbox \"%s\" reported the change, but its " CONFIG_FILE " lacks it", name);
    return error_hint(err, "unless another command has undone it, run `hutch stop %s` and try again", name);
}

/* A keeper without a monitor puts a deny rule in force, and nobody else is left to store it. */
static int store_for_orphan(const char *name, const json_t *arguments, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (!after_prefix(err->message, RULE_NOT_STORED) || site_open(&site, name, false, IGNORE_ERROR) < 0 ||
        !keeper_is_orphaned(&site))
        return -1;
    site_finish(&site);
    if (site_open_locked(&site, name, false, LOCK_SECONDS, IGNORE_ERROR) < 0 ||
        site_load(&site, IGNORE_ERROR) < 0 || !keeper_is_orphaned(&site))
        return -1;
    return rules_store_change(&site, "net_deny", arguments, IGNORE_ERROR);
}

int client_ask(const char *name, const char *operation, json_t *arguments, int64_t milliseconds,
               json_t **result, struct error *err)
{
    AUTO_CLIENT struct mux *keeper = client_connect(name, err);
    if (!keeper)
        return -1;
    /* Another client's change may overtake ours, and so void its permit. One of them gets through each time.
     */
    for (int tries = 1;; tries++) {
        permit_request(name, operation, arguments);
        if (client_call(keeper, client_request(operation, arguments), milliseconds, result, err) == 0)
            return check_stored(name, operation, arguments, err);
        if (tries == PERMIT_TRIES || !strstr(err->message, PERMIT_LACKING))
            return streq(operation, "net_deny") ? store_for_orphan(name, arguments, err) : -1;
    }
}
