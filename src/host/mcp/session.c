#include "host/mcp/session.h"

#include "host/sandbox/lease.h"
#include "host/sandbox/permit.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/status.h"

#include <sys/queue.h>

#define NAME_PREFIX "mcp"

enum {
    START_MS = 120000,
    KEPT_NAMED_MAX = 3
};

struct session_call {
    TAILQ_ENTRY(session_call) link;
    struct session *session;
    const struct operation *tool;
    json_t *request; /* while it waits for the browser */
    struct channel *channel;
    channel_done_fn *done;
    void *context;
};

struct session {
    json_t *options;
    char *name;
    bool is_tied; /* the options gave no name, so it is made up */
    session_connect_fn *connect;
    struct sandbox sandbox; /* its name is NULL before the first call */
    bool has_browser;       /* one was started, whatever has become of it */
    bool on_desktop;
    struct channel *preparation;
    TAILQ_HEAD(, session_call) waiting;
};

static struct session *session_new(const char *name, json_t *options, session_connect_fn *connect)
{
    struct session *session = NEW(struct session);
    session->name = name ? xstrdup(name) : sandbox_make_up_name(NAME_PREFIX);
    session->is_tied = !name;
    session->options = json_incref(options);
    session->connect = connect;
    TAILQ_INIT(&session->waiting);
    return session;
}

struct session *session_create(json_t *options, struct error *err)
{
    RECORD_FROM(args_mcp, args, options);
    const struct sandbox_wish wish = {args.name ?: NAME_PREFIX, .options = options};
    if (check_profile_options(options, err) < 0 || sandbox_check(&wish, !args.name, err) < 0)
        return NULL;
    return session_new(args.name, options, client_connect);
}

struct session *session_attach(const char *name, json_t *options, session_connect_fn *connect)
{
    struct session *session = session_new(name, options, connect);
    session->sandbox = (struct sandbox){.name = xstrdup(name), .lease_fd = -1};
    return session;
}

const char *session_name(const struct session *session)
{
    return session->name;
}

bool session_is_tied(const struct session *session)
{
    return session->is_tied;
}

json_t *session_list_kept(void)
{
    AUTO_STRV char **names = NULL;
    AUTO_JSON json_t *times = json_array();
    json_t *kept = json_array();
    if (store_list(&names, IGNORE_ERROR) < 0)
        return kept;
    for (char **name = names; *name; name++) {
        AUTO_SITE struct site site = SITE_INIT;
        if (!after_prefix(*name, NAME_PREFIX "-") || site_read(&site, *name, IGNORE_ERROR) < 0 ||
            !site_is_kept(&site) || site.settings->served)
            continue;
        int64_t created = site.settings->created;
        size_t place = 0;
        while (place < json_array_size(times) && json_integer_value(json_array_get(times, place)) > created)
            place++;
        json_array_insert_new(times, place, json_integer(created));
        json_array_insert_new(kept, place, json_string(*name));
        json_array_remove(times, KEPT_NAMED_MAX);
        json_array_remove(kept, KEPT_NAMED_MAX);
    }
    return kept;
}

void session_destroy(struct session *session)
{
    channel_cancel(session->preparation);
    if (session->sandbox.name)
        sandbox_release(&session->sandbox);
    json_decref(session->options);
    free(session->name);
    free(session);
}

/* Only the first call creates or resumes: an agent must not undo its operator's `stop`, or a --ttl. */
static int connect_keeper(struct session *session, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    if (!sandbox->name) {
        struct sandbox_wish wish = {session_name(session), .options = session->options,
                                    .tied = session_is_tied(session)};
        return sandbox_acquire(sandbox, &wish, err);
    }
    if (mux_is_open(sandbox->keeper))
        return 0;
    mux_destroy(sandbox->keeper);
    session->has_browser = false;
    sandbox->keeper = session->connect(sandbox->name, err);
    return sandbox->keeper ? 0 : -1;
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct session_call *call = context;
    call->done(call->context, result, err);
}

static void send_call(struct session_call *call)
{
    int64_t patience_ms = tool_patience_ms(call->request);
    call->channel =
        mux_call(call->session->sandbox.keeper, TAKE(call->request), patience_ms, on_answer, call);
}

static void on_prepared(void *context, json_t *status, const struct error *err)
{
    struct session *session = context;
    session->preparation = NULL;
    session->has_browser = !err && !session->on_desktop;
    for (struct session_call *call; (call = TAILQ_FIRST(&session->waiting));) {
        TAILQ_REMOVE(&session->waiting, call, link);
        if (err) {
            json_decref(call->request);
            on_answer(call, NULL, err);
        } else {
            send_call(call);
        }
    }
}

static bool awaits_browser_tool(const struct session *session)
{
    const struct session_call *call;
    TAILQ_FOREACH(call, &session->waiting, link)
        if (after_prefix(call->tool->name, "browser_"))
            return true;
    return false;
}

/* Starting it again changes nothing, and fails if it lacks an option that was asked for. */
static bool must_compare(const json_t *options, const char *status)
{
    for (const struct param *param = operation_find("browser_start")->params; param->name; param++)
        if (!(param->flags & (PARAM_HIDDEN | PARAM_NOT_IN_FILE)) && json_object_get(options, param->name))
            return streq(status, "ready") || streq(status, "starting");
    return false;
}

/*
 * A browser that failed or was stopped is left so, and the keeper tells each call why. On a desktop it comes
 * and goes like any window, and the screen tools do not need it.
 */
static void on_status(void *context, json_t *result, const struct error *err)
{
    struct session *session = context;
    RECORD_FROM(sandbox_status, status, result);
    AUTO_RECORD struct service_status desktop, browser;
    status_find_service(&status, "desktop", &desktop);
    status_find_service(&status, "browser", &browser);
    session->on_desktop = !streq(desktop.status, "stopped");
    bool is_settled =
        json_object_get(status.services, "browser") && !must_compare(session->options, browser.status);
    if (err || (session->on_desktop ? !awaits_browser_tool(session) : is_settled)) {
        on_prepared(session, result, err);
        return;
    }
    AUTO_JSON json_t *options =
        params_select(operation_find("browser_start")->params, session->options, false);
    json_object_set_new(options, "for_desktop", json_boolean(session->on_desktop));
    permit_request(session->name, "browser_start", options);
    session->preparation = mux_call(session->sandbox.keeper, client_request("browser_start", options),
                                    START_MS, on_prepared, session);
}

static bool needs_browser(const struct operation *tool)
{
    return after_prefix(tool->name, "computer_") || after_prefix(tool->name, "browser_");
}

struct session_call *session_call(struct session *session, const struct operation *tool, json_t *arguments,
                                  channel_done_fn *done, void *context, struct error *err)
{
    if (connect_keeper(session, err) < 0)
        return NULL;
    struct session_call *call = NEW(struct session_call);
    *call = (struct session_call){
        .session = session, tool, client_request(tool->name, arguments), .done = done, context};
    if (session->has_browser || !needs_browser(tool)) {
        send_call(call);
        return call;
    }
    TAILQ_INSERT_TAIL(&session->waiting, call, link);
    if (!session->preparation)
        session->preparation = mux_call(
            session->sandbox.keeper, json_pack("{s:s, s:s}", "op", "status", "name", session->sandbox.name),
            START_MS, on_status, session);
    return call;
}

void session_cancel(struct session_call *call)
{
    if (call->channel)
        channel_cancel(call->channel);
    else
        TAILQ_REMOVE(&call->session->waiting, call, link);
    json_decref(call->request);
    free(call);
}
