/*
 * A round goes through the apps and starts those that are down. The guest supervises commands and reports
 * on them, so a respawned keeper needs only its greeting. For the built-in apps, and to begin a round that
 * no client asked for, the keeper calls itself: so these wait for all that a client's call would wait for.
 */
#include "confined/keeper/services/apps.h"

#include "confined/keeper/core/kits.h"
#include "host/sandbox/client.h"
#include "host/sandbox/computer_file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    DETAIL_MAX = 900,
    CONTINUE_MS = 24 * 3600000, /* a kit's set-up comes first, under deadlines of its own */
};

static struct {
    struct keeper *keeper;
    json_t *list;
    json_t *states; /* by name, {status, detail} of each command that the guest knows */
    bool in_round;
    size_t turn;
    struct mux *self; /* during a built-in app's turn */
    struct timer *deadline;
    bool round_failed;
    struct error failure; /* of the last round */
    struct waiters waiters;
} apps;

static const char *name_of(const json_t *app)
{
    return json_get_string(app, "name", "");
}

static bool is_command(const json_t *app)
{
    return streq(json_get_string(app, "op", ""), "service_start");
}

static const json_t *current(void)
{
    return apps.in_round ? json_array_get(apps.list, apps.turn) : NULL;
}

static bool is_due(void)
{
    return json_array_size(apps.list) > 0 && !json_get_bool(apps.keeper->runtime, "apps_started");
}

bool apps_refusal(struct error *why)
{
    const json_t *failure = apps.keeper ? json_object_get(apps.keeper->runtime, "computer_failure") : NULL;
    if (failure)
        error_from_json(why, failure);
    return failure;
}

static void finish_round(const struct error *err)
{
    apps.in_round = false;
    apps.round_failed = err;
    if (err) {
        apps.failure = *err;
        log_line("%s", err->message);
    }
    timer_stop(apps.deadline);
    json_object_set_new(apps.keeper->runtime, "apps_started", json_true());
    keeper_save(apps.keeper);
    waiters_resume(&apps.waiters);
}

static void describe_failure(const char *name, const char *detail, struct error *err)
{
    fail(err, ERR_COMPUTER_FAILED, "%s", detail);
    error_hint(err, "see why with: hutch logs %s %s", apps.keeper->guest.site.name, name);
}

static void set_state(const char *name, const char *status, const char *detail)
{
    json_object_set_new(apps.states, name,
                        json_pack("{ss so*}", "status", status, "detail",
                                  detail ? json_textn(detail, strnlen(detail, DETAIL_MAX)) : NULL));
}

static void fail_command(const struct error *err)
{
    set_state(name_of(current()), "failed", err->message);
    finish_round(err);
}

static void on_deadline(void *context)
{
    struct error err;
    fail(&err, ERR_TIMEOUT, "the sandbox did not say whether %s is ready", name_of(current()));
    fail_command(&err);
}

static void on_command_sent(void *context, json_t *result, const struct error *err)
{
    if (err && context == current())
        fail_command(err);
}

static void take_turn(void);

static void on_built_in_started(void *context, json_t *result, const struct error *err)
{
    mux_destroy(TAKE(apps.self));
    if (err) {
        finish_round(err);
        return;
    }
    apps.turn++;
    take_turn();
}

static json_t *request_for(const json_t *app)
{
    json_t *request = client_request(json_get_string(app, "op", ""), json_object_get(app, "arguments"));
    const json_t *programs = json_object_get(apps.keeper->guest.site.config, "programs");
    if (is_command(app))
        json_object_update_new(request, json_pack("{ss sb}", "label", name_of(app), "background", true));
    else
        json_object_update(request, json_object_get(programs, name_of(app)));
    return request;
}

static bool has_status(const json_t *app, const char *status)
{
    return streq(json_get_string(json_object_get(apps.states, name_of(app)), "status", ""), status);
}

static void take_turn(void)
{
    struct error err;
    timer_stop(apps.deadline);
    while (current() && (has_status(current(), "ready") || has_status(current(), "stopped")))
        apps.turn++;
    const json_t *app = current();
    if (keeper_refusal(apps.keeper, &err) || kits_refusal(apps.keeper, &err) || apps_refusal(&err)) {
        finish_round(&err);
    } else if (!app) {
        finish_round(NULL);
    } else if (is_command(app)) {
        timer_start(apps.deadline,
                    json_get_integer(json_object_get(app, "arguments"), "timeout_ms", 0) + APP_ANSWER_MS);
        if (has_status(app, "starting"))
            return;
        set_state(name_of(app), "starting", NULL);
        mux_call(apps.keeper->guest.mux, request_for(app), APP_ANSWER_MS, on_command_sent, (void *)app);
    } else if ((apps.self = client_connect_site(&apps.keeper->guest.site, &err))) {
        mux_call(apps.self, request_for(app), BUILT_IN_START_MS, on_built_in_started, NULL);
    } else {
        finish_round(&err);
    }
}

/* `news` comes from the guest: only a known status of a known command is kept. */
static void take_news(const json_t *app, const json_t *news)
{
    const char *status = json_get_string(news, "status", ""), *detail = json_get_string(news, "detail", NULL);
    if (json_get_bool(news, "restarting"))
        status = "starting";
    else if (!streq(status, "ready") && !streq(status, "starting") && !streq(status, "stopped"))
        status = "failed";
    set_state(name_of(app), status, detail);

    struct error err;
    if (json_get_bool(news, "final") && !apps_refusal(&err)) {
        describe_failure(name_of(app), detail ?: "a final check failed", &err);
        json_object_set_new(apps.keeper->runtime, "computer_failure", error_to_json(&err));
        keeper_save(apps.keeper);
    }
    if (app != current() || streq(status, "starting"))
        return;
    if (streq(status, "failed")) {
        describe_failure(name_of(app), detail ?: "it ended", &err);
        finish_round(&err);
    } else {
        take_turn();
    }
}

void apps_process_changed(const json_t *news)
{
    size_t index;
    json_t *app;
    json_array_foreach(apps.list, index, app)
        if (is_command(app) && streq(name_of(app), name_of(news)))
            take_news(app, news);
}

void apps_abandon(void)
{
    struct error err;
    if (!apps.self && (apps.in_round || is_due()) && keeper_refusal(apps.keeper, &err))
        finish_round(&err);
}

static void on_continued(void *context, json_t *result, const struct error *err)
{
    mux_destroy(context);
}

void apps_restore(struct keeper *keeper, const json_t *processes)
{
    apps.keeper = keeper;
    apps.list = json_incref(json_object_get(json_object_get(keeper->guest.site.config, "computer"), "apps"));
    apps.states = json_object();
    apps.deadline = timer_new(on_deadline, NULL);
    size_t index;
    json_t *app;
    json_array_foreach(apps.list, index, app)
        if (is_command(app) && json_object_get(processes, name_of(app)))
            take_news(app, json_object_get(processes, name_of(app)));
}

void apps_go_on(void)
{
    if (!is_due())
        return;
    struct error err;
    struct mux *self = client_connect_site(&apps.keeper->guest.site, &err);
    if (self)
        mux_call(self, client_request("apps_continue", NULL), CONTINUE_MS, on_continued, self);
    else
        finish_round(&err);
}

bool apps_defer(struct channel *client, json_t *arguments, waiter_fn *fn, void *context)
{
    if (apps.in_round || is_due())
        waiters_add(&apps.waiters, client, arguments, fn, context);
    return apps.in_round || is_due();
}

static void begin_round(void)
{
    apps.in_round = true;
    apps.turn = 0;
    take_turn();
}

static void answer_start(void *context, struct channel *client, json_t *arguments)
{
    struct error err;
    if (apps_defer(client, arguments, answer_start, NULL))
        return;
    if (apps_refusal(&err))
        channel_fail(client, &err);
    else if (apps.round_failed)
        channel_fail(client, &apps.failure);
    else
        channel_reply(client, keeper_describe(apps.keeper));
}

void handle_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (!apps.in_round && json_array_size(apps.list) > 0)
        begin_round();
    answer_start(NULL, client, arguments);
}

void handle_apps_continue(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (!apps.in_round && is_due())
        begin_round();
    channel_reply(client, NULL);
}

void apps_describe(json_t *status)
{
    struct error err;
    if (apps_refusal(&err))
        json_object_update_new(status,
                               json_pack("{sb so}", "failed", true, "detail", json_text(err.message)));
    json_t *services = json_object_get(status, "services"), *app;
    size_t index;
    json_array_foreach(apps.list, index, app) {
        json_t *state = json_object_get(apps.states, name_of(app));
        if (state)
            json_object_set(services, name_of(app), state);
        else if (!json_object_get(services, name_of(app)))
            json_object_set_new(
                services, name_of(app),
                json_pack("{ss}", "status", apps.in_round || is_due() ? "starting" : "stopped"));
    }
}
