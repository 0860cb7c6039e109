/* Waiting for a start. On a terminal, a slow one shows the kit's step or the app that it has come to. */
#include "host/cmdline/starting.h"

#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/cmdline/show.h"
#include "host/cmdline/terminal.h"
#include "host/sandbox/permit.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/placement.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

enum {
    START_MS = 120000,
    REMOTE_MS = 15 * 60 * 1000, /* a cluster may have an image to pull */
    LOOK_EVERY_MS = 1000,
    LOOK_MS = 10000,
};

struct waiting {
    const struct sandbox *sandbox;
    struct progress progress;
    struct timer *timer;
    struct channel *look, *call;
    json_t *status;
    struct error *err;
};

static int64_t patience_ms(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, name, IGNORE_ERROR) < 0)
        return START_MS;
    return START_MS + (site_provides(&site, PROVIDES_QUICK_CALLS) ? 0 : REMOTE_MS) +
           config_patience_ms(site.settings);
}

static bool is_setting_up(const struct sandbox_status *status)
{
    return status->setup && streq(status->setup->status, "starting");
}

static const char *awaited(const struct sandbox_status *status)
{
    const char *name;
    json_t *entry;
    if (is_setting_up(status))
        return status->setup->detail ?: "the kits";
    json_object_foreach(status->services, name, entry) {
        RECORD_FROM(service_status, service, entry);
        if (streq(service.status, "starting"))
            return name;
    }
    return "the sandbox";
}

static void on_status(void *context, json_t *result, const struct error *err)
{
    struct waiting *waiting = context;
    waiting->look = NULL;
    RECORD_FROM(sandbox_status, status, result);
    progress_show_wait(&waiting->progress, awaited(&status));
    timer_start(waiting->timer, LOOK_EVERY_MS);
}

static void look(void *context)
{
    struct waiting *waiting = context;
    json_t *request = json_pack("{ss ss}", "op", "status", "name", waiting->sandbox->name);
    waiting->look = mux_call(waiting->sandbox->keeper, request, LOOK_MS, on_status, waiting);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct waiting *waiting = context;
    waiting->call = NULL;
    waiting->status = json_incref(result);
    if (err)
        *waiting->err = *err;
}

/* Returns only if a kit's step was under way. Otherwise there is nothing to end but this process. */
static void end_set_up(const char *name, struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    sandbox_status(name, &result, err);
    RECORD_FROM(sandbox_status, status, result);
    if (!is_setting_up(&status))
        raise(SIGINT);
    if (sandbox_stop(name, err) < 0)
        return;
    fail(err, ERR_UNAVAILABLE, "%s was interrupted", awaited(&status));
    err->errnum = EINTR;
}

json_t *starting_await(const struct sandbox *sandbox, json_t *request, struct error *err)
{
    struct waiting waiting = {sandbox, .err = err};
    progress_init(&waiting.progress);
    waiting.timer = timer_new(look, &waiting);
    if (waiting.progress.enabled)
        timer_start(waiting.timer, LOOK_EVERY_MS);
    if (sandbox->monitor > 0) /* only the command that began a set-up may end it */
        interrupt_catch(SIGINT, false);
    waiting.call = mux_call(sandbox->keeper, request, patience_ms(sandbox->name), on_answer, &waiting);
    while (waiting.call && !interrupt_signal)
        loop_turn();
    interrupts_end();
    channel_cancel(waiting.look);
    channel_cancel(waiting.call);
    timer_destroy(waiting.timer);
    progress_clear(&waiting.progress);
    if (waiting.call)
        end_set_up(sandbox->name, err);
    restate_stored_facts(sandbox->name, waiting.status);
    return waiting.status;
}

/* Such a computer is kept, to give its reason to later calls. */
static bool failed_for_good(const char *name)
{
    AUTO_JSON json_t *result = NULL;
    sandbox_status(name, &result, IGNORE_ERROR);
    RECORD_FROM(sandbox_status, status, result);
    return status.failed;
}

int starting_finish(struct sandbox *sandbox, const char *operation, json_t *arguments)
{
    struct error err;
    AUTO_FREE char *name = xstrdup(sandbox->name);
    permit_request(name, operation, arguments);
    AUTO_JSON json_t *status = starting_await(sandbox, client_request(operation, arguments), &err);
    sandbox_release(sandbox);
    if (status)
        return show_status(status);
    bool stopped_by_another = err.errnum != EINTR && sandbox_was_stopped(name);
    if (sandbox->created && !stopped_by_another && !failed_for_good(name)) {
        sandbox_undo_creation(name);
        if (strstr(err.hint, "hutch logs")) /* they went with the sandbox */
            *err.hint = '\0';
    }
    int exit_status = output_failure(&err);
    if (err.errnum == EINTR && fflush(stdout) == 0)
        raise(SIGINT); /* so that a calling shell stops too */
    return exit_status;
}

void starting_add_browser_program(json_t *arguments)
{
    const char *program = getenv("HUTCH_CHROMIUM");
    AUTO_FREE char *absolute =
        program && strchr(program, '/') && *program != '/' ? realpath(program, NULL) : NULL;
    if (program && *program)
        json_object_set_new(arguments, "program", json_bytes(absolute ?: program));
}
