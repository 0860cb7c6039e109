/*
 * The apps of a computer file. A round goes through them and starts those that are down, each once the one
 * before it is ready. The guest supervises commands and reports on them, so a respawned keeper needs only its
 * greeting. A built-in app, and a round that no client asked for, wait their turn as a client's call would.
 */
#include "confined/keeper/services/rows.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    DETAIL_MAX = 900,
    CONTINUE_MS = 24 * 3600000, /* a kit's set-up comes first, under deadlines of its own */
};

struct app {
    struct app_config config;
    const char *status; /* NULL but for a command that the guest knows */
    char *detail;
};

static struct {
    struct app *list;
    size_t count;
    struct app *current; /* during a round */
    bool awaits_built_in;
    struct timer *deadline;
    struct error failure; /* of the last round, if it has a message */
    struct waiters starters;
} apps;

static bool is_command(const struct app *app)
{
    return streq(app->config.op, "service_start");
}

static bool has_status(const struct app *app, const char *status)
{
    return streq(app->status ?: "", status);
}

static bool is_busy(void)
{
    return apps.current || (apps.count > 0 && !apps_service.keeper->saved.apps_started);
}

static const struct error *refusal(unsigned conditions)
{
    return lifecycle_refusal(&apps_service.keeper->life, conditions);
}

static void finish_round(const struct error *err)
{
    struct keeper *keeper = apps_service.keeper;
    apps.current = NULL;
    apps.failure = err ? *err : (struct error){0};
    if (err)
        log_line("%s", err->message);
    timer_stop(apps.deadline);
    keeper->saved.apps_started = true;
    keeper_save(keeper);
    lifecycle_reach(&keeper->life, PHASE_READY);
    waiters_resume(&apps.starters);
}

static void set_status(struct app *app, const char *status, const char *detail)
{
    free(app->detail);
    app->status = status;
    app->detail = detail ? xstrndup(detail, strnlen(detail, DETAIL_MAX)) : NULL;
}

static void on_command_sent(void *context, json_t *result, const struct error *err)
{
    if (!err || context != apps.current)
        return;
    set_status(apps.current, "failed", err->message);
    finish_round(err);
}

static void on_deadline(void *context)
{
    on_command_sent(
        apps.current, NULL,
        FAILURE(ERR_TIMEOUT, "the sandbox did not say whether %s is ready", apps.current->config.name));
}

static void start_command(struct app *app)
{
    RECORD_FROM(guest_service_start, start, app->config.arguments);
    timer_start(apps.deadline, start.timeout_ms + APP_ANSWER_MS);
    if (has_status(app, "starting"))
        return;
    set_status(app, "starting", NULL);
    json_t *request =
        json_pack("{ss ss sb}", "op", app->config.op, "label", app->config.name, "background", true);
    json_object_update_missing(request, app->config.arguments);
    mux_call(apps_service.keeper->guest.mux, request, APP_ANSWER_MS, on_command_sent, app);
}

static void take_turn(struct app *app);

static void on_built_in_started(void *context, json_t *result, const struct error *err)
{
    apps.awaits_built_in = false;
    if (err)
        finish_round(err);
    else
        take_turn(apps.current + 1);
}

static void start_built_in(const struct app_config *app)
{
    struct keeper *keeper = apps_service.keeper;
    json_t *request = json_pack("{ss}", "op", app->op);
    json_object_update(request, app->arguments);
    json_object_update(request, json_object_get(keeper->guest.site.settings->programs, app->name));
    apps.awaits_built_in = true;
    keeper_submit(keeper, request, BUILT_IN_START_MS, on_built_in_started, NULL);
}

/* Goes on with the first that is down, from `app` on. */
static void take_turn(struct app *app)
{
    const struct app *end = apps.list + apps.count;
    const struct error *why =
        refusal(CONDITIONS_NO_GUEST | CONDITION_SET_UP_FAILED | CONDITION_COMPUTER_FAILED);
    timer_stop(apps.deadline);
    while (app < end && (has_status(app, "ready") || has_status(app, "stopped")))
        app++;
    apps.current = app;
    if (why || app == end)
        finish_round(why);
    else if (is_command(app))
        start_command(app);
    else
        start_built_in(&app->config);
}

static void fail_computer(const struct error *why)
{
    static json_t *failure;
    struct keeper *keeper = apps_service.keeper;
    json_decref(failure);
    keeper->saved.computer_failure = failure = error_to_json(why);
    keeper_save(keeper);
    lifecycle_set(&keeper->life, CONDITION_COMPUTER_FAILED, why);
}

/* `news` comes from the guest: only a known status of a known command is kept. */
static void take_news(struct app *app, const struct guest_service *news)
{
    set_status(app,
               news->restarting || streq(news->status, "starting") ? "starting"
               : streq(news->status, "ready")                      ? "ready"
               : streq(news->status, "stopped")                    ? "stopped"
                                                                   : "failed",
               news->detail);
    struct error err;
    fail(&err, ERR_COMPUTER_FAILED, "%s", news->detail ?: news->final ? "a final check failed" : "it ended");
    error_hint(&err, "see why with: hutch logs %s %s", apps_service.keeper->guest.site.name,
               app->config.name);
    if (news->final && !refusal(CONDITION_COMPUTER_FAILED))
        fail_computer(&err);
    if (app == apps.current && has_status(app, "failed"))
        finish_round(&err);
    else if (app == apps.current && !has_status(app, "starting"))
        take_turn(app);
}

static void process_changed(const struct guest_service *news)
{
    for (size_t i = 0; i < apps.count; i++)
        if (is_command(&apps.list[i]) && streq(apps.list[i].config.name, news->name ?: ""))
            take_news(&apps.list[i], news);
}

static void greeted(const json_t *processes)
{
    struct keeper *keeper = apps_service.keeper;
    struct computer_config *computer = keeper->guest.site.settings->computer;
    if (!computer || computer->apps.count == 0)
        return;
    if (keeper->saved.computer_failure) {
        struct error why;
        error_from_json(&why, keeper->saved.computer_failure);
        lifecycle_set(&keeper->life, CONDITION_COMPUTER_FAILED, &why);
    }
    apps.deadline = timer_new(on_deadline, NULL);
    apps.list = xcalloc(computer->apps.count, sizeof(*apps.list));
    FOR_EACH_ITEM(config, computer->apps) {
        struct app *app = &apps.list[apps.count++];
        /* A copy, as the settings are replaced at each change. */
        AUTO_JSON json_t *copy = record_write(&app_config_record, config);
        record_read(&app_config_record, copy, &app->config, NULL);
        const json_t *process = json_object_get(processes, config->name);
        RECORD_FROM(guest_service, news, process);
        if (process && is_command(app))
            take_news(app, &news);
    }
    if (is_busy())
        lifecycle_hold(&keeper->life, PHASE_READY);
}

static void restored(void)
{
    if (is_busy())
        keeper_submit(apps_service.keeper, json_pack("{ss}", "op", apps_service.resume_operation),
                      CONTINUE_MS, NULL, NULL);
}

/* Those who wait for the apps get the reason. */
static void stopping(void)
{
    if (is_busy() && !apps.awaits_built_in)
        finish_round(refusal(CONDITIONS_NO_GUEST));
}

static void answer_start(void *context, struct channel *client, json_t *arguments)
{
    const struct error *why = refusal(CONDITION_COMPUTER_FAILED) ?: &apps.failure;
    if (is_busy())
        waiters_add(&apps.starters, client, arguments, answer_start, NULL);
    else
        channel_answer(client, NULL, *why->message ? why : NULL);
}

/* A start answers once all are ready. The other only takes up a round that has never been finished. */
static void serve(struct channel *client, bool resumes)
{
    bool is_paused = keeper_paused_by(apps_service.keeper);
    if (!is_paused && !apps.current && (resumes ? is_busy() : apps.count > 0)) {
        lifecycle_hold(&apps_service.keeper->life, PHASE_READY);
        take_turn(apps.list);
    }
    if (resumes || is_paused)
        channel_reply(client, NULL);
    else
        answer_start(NULL, client, NULL);
}

static void describe_all(struct sandbox_status *status)
{
    const struct error *why = refusal(CONDITION_COMPUTER_FAILED);
    if (why) {
        status->failed = true;
        status->detail = why->message;
    }
    for (size_t i = 0; i < apps.count; i++) {
        const struct app *app = &apps.list[i];
        json_t *entry = RECORD_JSON(service_status,
                                    .status = app->status
                                                  ?: is_busy() ? "starting"
                                                               : "stopped",
                                    .detail = app->detail);
        /* A built-in app that has been started has described itself. */
        json_object_update_missing_new(status->services, json_pack("{so}", app->config.name, entry));
    }
}

struct service apps_service = {
    .name = "apps",
    .start_operation = "start",
    .resume_operation = "apps_continue",
    .serve = serve,
    .greeted = greeted,
    .restored = restored,
    .stopping = stopping,
    .process_changed = process_changed,
    .describe_all = describe_all,
};
