#include "confined/tools/browser/document.h"

/* Each file is one function. The whole is sent with every call, so that no document needs setting up. */
static json_t *compose(struct job *job, const char *name)
{
    AUTO_JSON json_t *script = job_page_script(job, name);
    AUTO_JSON json_t *dom = script ? job_page_script(job, "dom") : NULL;
    return dom ? json_pack("s++++", "(method, ...rest) => (", json_string_value(script), ")((",
                           json_string_value(dom), ")())[method](...rest)")
               : NULL;
}

static json_t *handle_group(const struct job *job)
{
    return json_sprintf("hutch-%p", (const void *)job);
}

static void on_returned(struct job *job, json_t *result)
{
    struct visit *visit = job->state;
    const json_t *thrown = json_object_get(json_object_get(result, "exceptionDetails"), "exception");
    if (thrown) {
        job_refuse(job, ERR_INTERNAL, "cannot examine the page: %s",
                   json_get_string(thrown, "description", "a script failed"));
        return;
    }
    json_t *answer = json_object_get(result, "result") ?: json_object_get(result, "object");
    if (visit->answer == ANSWER_NODES)
        answer = json_object_get(answer, "deepSerializedValue");
    visit->next(job, visit->answer == ANSWER_HANDLE ? answer : json_object_get(answer, "value"));
}

static void on_world(struct job *job, json_t *result)
{
    struct visit *visit = job->state;
    json_t *world = json_object_get(result, "executionContextId");
    if (json_object_set(visit->params, "executionContextId", world) < 0)
        visit->next(job, NULL);
    else
        job_try_cdp(job, visit->document.session, visit->method, TAKE(visit->params), on_returned);
}

/* `params` is stolen. */
static void send_in_world(struct job *job, const struct document *document, const char *method,
                          json_t *params, enum script_answer answer, job_step *next)
{
    struct visit *visit = job->state;
    json_decref(visit->params);
    *visit = (struct visit){.next = next,
                            .answer = answer,
                            .method = method,
                            .document = *document,
                            .params = params,
                            .sessions = visit->sessions ?: json_object()};
    json_object_set_new(params, "objectGroup", handle_group(job));
    json_object_set_new(visit->sessions, visit->document.session, json_true());
    /* Asked for the same name again, Chromium gives the world that it already has. */
    job_try_cdp(job, visit->document.session, "Page.createIsolatedWorld",
                json_pack("{ss ss}", "frameId", visit->document.frame, "worldName", "hutch"), on_world);
}

void document_call(struct job *job, const struct document *document, struct script_call call, job_step *next)
{
    AUTO_JSON json_t *request = call.request ?: json_object();
    json_t *source = compose(job, call.script);
    if (!source)
        return;
    json_t *arguments = json_pack("[{ss} {sO}]", "value", call.method, "value", request);
    if (call.handle)
        json_array_append_new(arguments, json_pack("{ss}", "objectId", call.handle));
    json_t *params = json_pack("{so so sb sb}", "functionDeclaration", source, "arguments", arguments,
                               "awaitPromise", true, "returnByValue", call.answer == ANSWER_VALUE);
    if (call.answer == ANSWER_NODES)
        json_object_set_new(params, "serializationOptions",
                            json_pack("{ss si}", "serialization", "deep", "maxDepth", 2));
    send_in_world(job, document, "Runtime.callFunctionOn", params, call.answer, next);
}

void document_resolve(struct job *job, const struct document *document, json_int_t node, job_step *next)
{
    send_in_world(job, document, "DOM.resolveNode", json_pack("{sI}", "backendNodeId", node), ANSWER_HANDLE,
                  next);
}

void visit_finish(struct job *job)
{
    struct visit *visit = job->state;
    for (void *each = json_object_iter(visit->sessions); each;
         each = json_object_iter_next(visit->sessions, each))
        cdp_send(page_cdp(job->toolset->page), json_object_iter_key(each), "Runtime.releaseObjectGroup",
                 json_pack("{so}", "objectGroup", handle_group(job)));
    json_decref(visit->sessions);
    json_decref(visit->params);
}
