/*
 * To aim, the element's own document finds points that hit it, and each document above keeps those that hit
 * the frame. The pointer goes to the first, and the search is repeated until it gives that point again, as
 * the element may be moving, and hovering may cover it.
 */
#include "confined/tools/browser/element.h"

#include "confined/tools/browser/effects.h"
#include "confined/tools/input/input.h"
#include "lib/base/text.h"

enum {
    PATIENCE_MS = 1000,
    TRIES_MIN = 8, /* however slow the machine is */
    RETRY_MS = 40,
    DEPTH_MAX = 200,
};

RECORD(action_answer, (BOOL, gone), (JSON, error), (BOOL, hovered), (JSON, points));

struct element {
    struct visit visit;
    struct element_notes notes;
    int64_t number;
    bool settled;

    job_step *next;
    struct script_call call; /* kept for a retry */
    int64_t deadline;
    int tries;

    struct document level; /* the document that aiming has reached */
    int depth, misses;
    bool scroll, hovered, is_the_action;
    int x, y; /* where the pointer has been put, or -1 */
};

void element_refuse(struct job *job, enum error_code code, const char *problem, const char *hint)
{
    struct error err;
    fail(&err, code, "%s %s", json_get_string(job->arguments, "ref", ""), problem);
    error_hint(&err, "%s", hint);
    job_fail(job, &err);
}

static void refuse_stale(struct job *job)
{
    element_refuse(job, ERR_NOT_FOUND, "is not an element of the page as it is now",
                   "call browser_read again for current refs");
}

static void clean_up(struct job *job)
{
    struct element *element = job->state;
    visit_finish(job);
    effects_destroy(element->notes.effects);
    json_decref(element->notes.expected);
    json_decref(element->notes.paths);
    json_decref(element->notes.input);
    json_decref(element->call.request);
}

bool element_begin(struct job *job)
{
    const struct tab *tab = job_live_tab(job);
    if (!tab)
        return false;
    char tag[TAG_SIZE];
    int64_t number;
    const struct document *document = ref_parse(json_get_string(job->arguments, "ref", ""), tag, &number)
                                          ? refs_document(job->toolset->refs, tag)
                                          : NULL;
    if (!document) {
        refuse_stale(job);
        return false;
    }
    if (!streq(document->tab, tab->id)) {
        element_refuse(job, ERR_NOT_FOUND, "is from another tab than the active one",
                       "call browser_read again, or select that tab with browser_tabs");
        return false;
    }
    struct element *element = job->state = NEW(struct element);
    element->notes.document = *document;
    element->number = number;
    element->notes.effects = effects_watch(job, &element->notes.document);
    job->clean_up = clean_up;
    return true;
}

struct element_notes *element_notes(const struct job *job)
{
    struct element *element = job->state;
    return &element->notes;
}

static void begin_trying(struct element *element, job_step *next)
{
    element->next = next;
    element->deadline = loop_now() + PATIENCE_MS;
    element->tries = 0;
}

static bool may_retry(struct element *element)
{
    return ++element->tries < TRIES_MIN || loop_now() < element->deadline;
}

/* Unless the answer is good, fails the job or arranges for `retry`. */
static bool accept_answer(struct job *job, const struct action_answer *answer, job_step *retry)
{
    const json_t *refusal = answer->error;
    if (answer->gone) {
        refuse_stale(job);
    } else if (json_get_bool(refusal, "passing") && may_retry(job->state)) {
        job_sleep(job, RETRY_MS, retry);
    } else if (refusal) {
        struct error err;
        error_from_json(&err, refusal);
        element_refuse(job, err.code, err.message, err.hint);
    } else {
        return true;
    }
    return false;
}

static json_t *naming(const struct document *document, int64_t number)
{
    return json_pack("{ss sI}", "tag", document->tag, "number", (json_int_t)number);
}

static void send_call(struct job *job, json_t *unused);

static void on_answer(struct job *job, json_t *json)
{
    struct element *element = job->state;
    RECORD_FROM(action_answer, answer, json);
    answer.gone |= !json;
    if (element->settled && answer.gone)
        element->next(job, NULL);
    else if (accept_answer(job, &answer, send_call))
        element->next(job, json);
}

static void send_call(struct job *job, json_t *unused)
{
    struct element *element = job->state;
    struct script_call call = element->call;
    call.script = "act";
    call.request = naming(&element->notes.document, element->number);
    json_object_update(call.request, element->call.request);
    document_call(job, &element->notes.document, call, on_answer);
}

void element_call(struct job *job, struct script_call call, job_step *next)
{
    struct element *element = job->state;
    json_decref(element->call.request);
    element->call = call;
    begin_trying(element, next);
    send_call(job, NULL);
}

static void on_located(struct job *job, json_t *json);

static void locate(struct job *job, json_t *unused)
{
    /* Each twice, as a frame in another process scrolls its parent a moment later. */
    static const char *const alignments[] = {"center", "center", "end", "end", "start", "start"};
    struct element *element = job->state;
    json_t *request = naming(&element->notes.document, element->number);
    if (element->scroll)
        json_object_set_new(request, "scroll",
                            json_string(alignments[element->misses++ % COUNT(alignments)]));
    element->scroll = false;
    element->depth = 0;
    element->level = element->notes.document;
    document_call(job, &element->notes.document, (struct script_call){"act", "locate", request}, on_located);
}

static void scroll_and_locate(struct job *job, json_t *unused)
{
    struct element *element = job->state;
    element->scroll = true;
    locate(job, NULL);
}

static void on_aimed(struct job *job, const json_t *point)
{
    struct element *element = job->state;
    const struct tab *tab = page_active_tab(job->toolset->page);
    if (!tab || !streq(tab->id, element->notes.document.tab)) {
        refuse_stale(job);
        return;
    }
    int x = (int)json_as_integer(json_array_get(point, 0), 0);
    int y = (int)json_as_integer(json_array_get(point, 1), 0);
    /* The browser routes input to a frame by what was last drawn, which lags behind a scroll. */
    bool ready = x == element->x && y == element->y && (element->hovered || element->depth == 0);
    bool first = element->x < 0;
    element->x = x;
    element->y = y;
    if (!ready && (first || may_retry(element))) {
        input_move_in_tab(job, x, y, locate);
        return;
    }
    effects_set_acting(element->notes.effects, element->is_the_action);
    input_click_in_tab(job, x, y, element->next);
}

static void on_located(struct job *job, json_t *json)
{
    struct element *element = job->state;
    RECORD_FROM(action_answer, answer, json);
    answer.gone |= !json;
    if (!accept_answer(job, &answer, scroll_and_locate))
        return;
    if (element->depth == 0)
        element->hovered = answer.hovered;
    if (!*element->level.parent) {
        on_aimed(job, json_array_get(answer.points, 0));
        return;
    }
    const struct document *parent = refs_document(job->toolset->refs, element->level.parent);
    if (!parent || ++element->depth > DEPTH_MAX) {
        refuse_stale(job);
        return;
    }
    json_t *request = naming(parent, element->level.owner);
    json_object_set(request, "points", answer.points);
    element->level = *parent;
    document_call(job, parent, (struct script_call){"act", "lift", request}, on_located);
}

void element_click(struct job *job, bool is_the_action, job_step *next)
{
    struct element *element = job->state;
    effects_set_acting(element->notes.effects, false);
    element->is_the_action = is_the_action;
    begin_trying(element, next);
    element->x = element->y = -1;
    locate(job, NULL);
}

static void on_flushed(struct job *job, json_t *unused)
{
    struct element *element = job->state;
    effects_await_loads(element->notes.effects, element->next);
}

void element_settle(struct job *job, job_step *next)
{
    struct element *element = job->state;
    element->next = next;
    element->settled = true;
    /* The renderer answers this after the events that the action caused, or once a navigation commits. */
    job_try_cdp(job, element->notes.document.session, "Runtime.getIsolateId", NULL, on_flushed);
}
