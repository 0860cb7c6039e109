#include "confined/tools/core/job.h"

#include "confined/tools/browser/dialog.h"
#include "confined/tools/core/screenshot.h"
#include "model/operations/operations.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    CDP_MS = 30000,
    JOBS_MAX = 1000
};

static void begin(struct job *job, json_t *result)
{
    json_t *dialog = job->tool->flags & TOOL_DESPITE_DIALOG ? NULL : dialog_in_the_way(job);
    job->running = true;
    job->began_on_tab = job->toolset->screen == job->toolset->tab_screen;
    if (dialog)
        dialog_refuse(job, dialog);
    else
        job->tool->run(job);
}

/* Starts the oldest input call, unless it is already running. */
static void start_next_input(struct toolset *toolset)
{
    struct job *job;
    TAILQ_FOREACH(job, &toolset->jobs, link) {
        if (!(job->tool->flags & TOOL_INPUT))
            continue;
        if (!job->started)
            job_sleep(job, 0, begin);
        job->started = true;
        return;
    }
}

static void stop_working(struct job *job)
{
    timer_stop(job->timer);
    steps_cancel(&job->steps);
    if (job->clean_up)
        TAKE(job->clean_up)(job);
    free(TAKE(job->state));
}

static void destroy(struct job *job)
{
    struct toolset *toolset = job->toolset;
    stop_working(job);
    TAILQ_REMOVE(&toolset->jobs, job, link);
    timer_destroy(job->timer);
    json_decref(job->arguments);
    free(job->refusal);
    json_decref(job->result);
    free(job);
    start_next_input(toolset);
}

void job_finish(struct job *job, json_t *result)
{
    if (job->toolset->page && (job->tool->flags & TOOL_BROWSER) && !job->result &&
        !(operation_find(job->tool->name)->flags & OP_READ_ONLY))
        page_showing(job->toolset->page)->changes++;
    result = result ?: json_object();
    if (dialog_in_the_way(job))
        json_object_set(result, "dialog", dialog_in_the_way(job));
    if (job->result) {
        json_object_update_new(job->result, result);
        result = TAKE(job->result);
    } else if (json_get_bool(job->arguments, "screenshot") && !json_object_get(result, "image") &&
               !json_object_get(result, "dialog")) {
        stop_working(job);
        job->result = result;
        screenshot_after_action(job);
        return;
    }
    channel_reply(job->client, result);
    destroy(job);
}

void job_done(struct job *job, json_t *unused)
{
    job_finish(job, NULL);
}

void job_fail(struct job *job, const struct error *err)
{
    if (job->result) { /* the action was done, and must not be taken for one to try again */
        json_object_set_new(job->result, "screenshot_error", error_to_json(err));
        channel_reply(job->client, TAKE(job->result));
    } else {
        channel_fail(job->client, err);
    }
    destroy(job);
}

void job_refuse(struct job *job, enum error_code code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err.message, sizeof(err.message), format, arguments);
    va_end(arguments);
    job_fail(job, &err);
}

const struct tab *job_live_tab(struct job *job)
{
    struct error err;
    const struct tab *tab = page_live_tab(job->toolset->page, &err);
    if (!tab)
        job_fail(job, &err);
    return tab;
}

json_t *job_page_script(struct job *job, const char *name)
{
    struct error err;
    json_t *script = page_script(name, &err);
    if (!script)
        job_fail(job, &err);
    return script;
}

void job_keep_to_tab(struct job *job, const char *id)
{
    snprintf(job->tab, sizeof(job->tab), "%s", id);
}

static void on_timer(void *context)
{
    struct job *job = context;
    job->next(job, NULL);
}

void job_sleep(struct job *job, int64_t milliseconds, job_step *next)
{
    job->next = next;
    timer_start(job->timer, milliseconds);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct job *job = context;
    if (err && !(job->tolerated & 1U << err->code)) {
        job_fail(job, err);
        return;
    }
    if (err) {
        free(job->refusal);
        job->refusal = xstrdup(err->message);
    }
    job->next(job, result);
}

channel_done_fn *job_then(struct job *job, job_step *next)
{
    job->next = next;
    job->tolerated = 0;
    return on_answer;
}

static void cancel_call(void *call)
{
    cdp_cancel(call);
}

void job_ask(struct job *job, struct cdp *cdp, const char *session, const char *method, json_t *params,
             int64_t milliseconds, job_step *next)
{
    steps_await(&job->steps, cancel_call,
                cdp_call(cdp, session, method, params, milliseconds, steps_resume, &job->steps),
                job_then(job, next));
    job->tolerated = ~0U;
}

void job_cdp(struct job *job, const char *session, const char *method, json_t *params, job_step *next)
{
    job_ask(job, page_cdp(job->toolset->page), session, method, params, CDP_MS, next);
    job->tolerated = 0;
}

void job_try_cdp(struct job *job, const char *session, const char *method, json_t *params, job_step *next)
{
    job_cdp(job, session, method, params, next);
    job->tolerated = 1U << ERR_UNAVAILABLE | 1U << ERR_NOT_FOUND;
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    destroy(context);
}

void toolset_call(struct toolset *toolset, const struct tool *tool, json_t *arguments, struct channel *client)
{
    size_t count = 0;
    struct job *job;
    TAILQ_FOREACH(job, &toolset->jobs, link)
        count++;

    job = NEW(struct job);
    *job = (struct job){.toolset = toolset,
                        .tool = tool,
                        .arguments = json_incref(arguments),
                        .client = client,
                        .steps.context = job,
                        .timer = timer_new(on_timer, job)};
    TAILQ_INSERT_TAIL(&toolset->jobs, job, link);
    channel_watch(client, NULL, on_client_left, job);
    if (toolset->locked_out) {
        struct error err;
        fail_for_human(&err);
        job_fail(job, &err);
    } else if (count >= JOBS_MAX) {
        job_refuse(job, ERR_UNAVAILABLE, "%d tool calls are already running or waiting", JOBS_MAX);
    } else if (tool->flags & TOOL_INPUT) {
        start_next_input(toolset);
    } else {
        job->started = true;
        job_sleep(job, 0, begin);
    }
}
