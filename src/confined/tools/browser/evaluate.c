/* browser_evaluate. A primitive comes back at once; a script in the page makes JSON of anything else. */
#include "confined/tools/browser/console.h"
#include "confined/tools/core/job.h"
#include "lib/base/foreign_json.h"
#include "model/arguments.h"

enum {
    VALUE_MAX = 4 << 20
};

struct evaluation {
    char *session, *group;
    int64_t timeout_ms, deadline;
    struct cdp_call *call; /* while a script runs, or its promise is awaited */
    job_step *next;
};

static void stop_script(struct job *job)
{
    const struct evaluation *evaluation = job->state;
    struct cdp *cdp = page_cdp(job->toolset->page);
    cdp_send(cdp, evaluation->session, "Runtime.terminateExecution", NULL);
    /* With no script running, that ends the next one, which must not be the page's. */
    cdp_send(cdp, evaluation->session, "Runtime.evaluate", json_pack("{ss}", "expression", "0"));
}

static void clean_up(struct job *job)
{
    struct evaluation *evaluation = job->state;
    struct page *page = job->toolset->page;
    /* A script that waits for a dialog goes on once that is answered. */
    if (evaluation->call && !page_dialog_tab(page, page_find_session(page, evaluation->session)))
        stop_script(job);
    cdp_cancel(evaluation->call);
    cdp_send(page_cdp(page), evaluation->session, "Runtime.releaseObjectGroup",
             json_pack("{ss}", "objectGroup", evaluation->group));
    free(evaluation->session);
    free(evaluation->group);
}

static void refuse_size(struct job *job)
{
    struct error err;
    fail(&err, ERR_TOO_LARGE, "the value of expression is over %d MiB", VALUE_MAX >> 20);
    error_hint(&err, "return a part of it");
    job_fail(job, &err);
}

static void on_answer(void *context, json_t *answer, const struct error *err)
{
    struct job *job = context;
    struct evaluation *evaluation = job->state;
    evaluation->call = NULL;
    const json_t *thrown = json_object_get(answer, "exceptionDetails");
    if (thrown) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "expression threw %s", exception_text(thrown));
    } else if (!err) {
        evaluation->next(job, json_object_get(answer, "result"));
    } else if (err->code == ERR_TIMEOUT) {
        stop_script(job);
        job_refuse(job, ERR_TIMEOUT, "expression gave no value within %lld ms (timeout_ms)",
                   (long long)evaluation->timeout_ms);
    } else if (err->code == ERR_TOO_LARGE) {
        refuse_size(job);
    } else {
        job_fail(job, err);
    }
}

static void run_script(struct job *job, const char *method, json_t *params, job_step *next)
{
    struct evaluation *evaluation = job->state;
    int64_t left = evaluation->deadline - loop_now();
    json_object_set_new(params, "awaitPromise", json_true());
    json_object_set_new(params, "objectGroup", json_string(evaluation->group));
    evaluation->next = next;
    evaluation->call = cdp_call(page_cdp(job->toolset->page), evaluation->session, method, params,
                                left > 0 ? left : 1, on_answer, job);
}

static void on_converted(struct job *job, json_t *result)
{
    const json_t *text = json_object_get(result, "value");
    if (!json_is_string(text) || json_string_length(text) > VALUE_MAX) {
        refuse_size(job);
        return;
    }
    AUTO_JSON json_t *wrapped = json_load_foreign(json_string_value(text), json_string_length(text));
    if (json_array_size(wrapped) == 1)
        job_finish(job, json_pack("{sO}", "value", json_array_get(wrapped, 0)));
    else
        job_refuse(job, ERR_UNAVAILABLE, "the page did not turn the value into JSON");
}

static void on_evaluated(struct job *job, json_t *result)
{
    const char *object = json_get_string(result, "objectId", NULL);
    json_t *value = json_object_get(result, "value") ?: json_object_get(result, "unserializableValue");
    if (!object) {
        if (json_string_length(value) > VALUE_MAX)
            refuse_size(job);
        else
            job_finish(job, json_pack("{sO?}", "value", value));
        return;
    }
    json_t *script = job_page_script(job, "plain_value");
    if (script)
        run_script(job, "Runtime.callFunctionOn",
                   json_pack("{ss so s[{si}]}", "objectId", object, "functionDeclaration", script,
                             "arguments", "value", VALUE_MAX),
                   on_converted);
}

void run_browser_evaluate(struct job *job)
{
    const struct tab *tab = job_live_tab(job);
    if (!tab)
        return;
    static unsigned groups;
    RECORD_FROM(args_browser_evaluate, args, job->arguments);
    struct evaluation *evaluation = job->state = NEW(struct evaluation);
    *evaluation = (struct evaluation){
        .session = xstrdup(tab->session),
        .group = xasprintf("evaluation-%u", groups++),
        .timeout_ms = args.timeout_ms,
        .deadline = loop_now() + args.timeout_ms,
    };
    job->clean_up = clean_up;
    job_keep_to_tab(job, tab->id);
    /* As in a console, `await` works at the top level, and `let` may declare a name again. */
    run_script(job, "Runtime.evaluate",
               json_pack("{ss sb sb}", "expression", args.expression, "replMode", true, "userGesture", true),
               on_evaluated);
}
