/*
 * Each document is read on its own: first its closed shadow roots are handed to the script, then the script
 * renders it as parts, which are text and places for frames. The parts wait on a stack, so that a frame's
 * own parts take its place.
 */
#include "confined/tools/browser/read.h"

#include "confined/tools/browser/document.h"
#include "confined/tools/browser/iframes.h"
#include "confined/tools/browser/refs.h"
#include "confined/tools/core/excerpt.h"
#include "lib/base/text.h"
#include "model/operations/tool_result.h"

#include <sys/param.h>

enum {
    ANSWER_LEAST = 4000, /* whatever the URL and the title take */
    MARKS_SIZE = 200,    /* for saying where it was cut */
    TEXT_MAX = 2000000,  /* even as \uXXXX escapes, this many characters fit in one CDP answer */
    FRAMES_MAX = 200,
    CLOSED_ROOTS_MAX = 500,
    ATTEMPTS_MAX = 20,
    RETRY_MS = 50,
};

struct reading {
    struct visit visit;
    json_t *document; /* the one being read */
    json_t *roots;    /* node ids of its closed shadow roots that the script has yet to be given */
    json_t *parts;    /* the next is the last */
    json_t *result;
    struct buf text;
    size_t room;
    int frames, closed_roots, attempts;
    bool incomplete;
};

static void begin_tab(struct job *job, json_t *unused);
static void next_part(struct job *job);
static void on_hosts(struct job *job, json_t *hosts);

static void call(struct job *job, struct script_call what, job_step *next)
{
    struct reading *reading = job->state;
    what.script = "read";
    document_call(job, reading->document, what, next);
}

static void finish(struct job *job)
{
    struct reading *reading = job->state;
    if (reading->incomplete)
        buf_append_text(&reading->text, "[the page is too large to read whole: some of it is left out]\n");
    size_t offset = (size_t)json_get_integer(job->arguments, "offset", 0);
    if (offset > reading->text.length) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "offset: the page now has only %zu bytes",
                   reading->text.length);
        return;
    }
    size_t rest = json_dumpb(reading->result, NULL, 0, JSON_COMPACT) + MARKS_SIZE;
    size_t limit = TOOL_RESULT_MAX - MIN(rest, (size_t)TOOL_RESULT_MAX - ANSWER_LEAST);
    json_object_update_new(reading->result,
                           excerpt(buf_text(&reading->text), reading->text.length, offset, limit));
    if (reading->incomplete)
        json_object_set_new(reading->result, "truncated", json_true());
    job_finish(job, TAKE(reading->result));
}

static void on_rendered(struct job *job, json_t *answer)
{
    struct reading *reading = job->state;
    if (!answer && !reading->result) { /* a navigation replaced the document meanwhile */
        if (++reading->attempts < ATTEMPTS_MAX)
            job_sleep(job, RETRY_MS, begin_tab);
        else
            job_refuse(job, ERR_UNAVAILABLE, "cannot read the page: %s",
                       json_get_string(job->notes, "refusal", "it keeps changing"));
        return;
    }
    if (!reading->result) {
        const struct tab *tab =
            page_find_tab(job->computer->page, json_get_string(reading->document, "tab", ""));
        reading->result = json_pack("{ss ss}", "url", json_get_string(answer, "url", tab ? tab->url : ""),
                                    "title", json_get_string(answer, "title", ""));
    }
    json_t *tag = json_object_get(answer, "tag");
    if (json_is_string(tag) && json_string_length(tag) < TAG_SIZE &&
        json_object_set(reading->document, "tag", tag) == 0)
        refs_remember(job->computer->refs, reading->document);
    reading->incomplete |= json_get_bool(answer, "incomplete");

    const json_t *parts = json_object_get(answer, "parts");
    for (size_t i = json_array_size(parts); i-- > 0;) {
        json_t *part = json_array_get(parts, i);
        size_t length = json_string_length(part);
        reading->room -= length < reading->room ? length : reading->room;
        if (json_is_object(part) && ++reading->frames > FRAMES_MAX) {
            reading->incomplete = true;
            continue;
        }
        if (json_is_object(part)) /* a copy, as whatever else it holds is not counted against the room */
            json_array_append_new(
                reading->parts,
                json_pack("{sI sI sO}", "number", (json_int_t)json_get_integer(part, "number", 0), "depth",
                          (json_int_t)json_get_integer(part, "depth", 0), "within", reading->document));
        else if (length > 0)
            json_array_append(reading->parts, part);
    }
    next_part(job);
}

static void render(struct job *job)
{
    struct reading *reading = job->state;
    json_t *request = json_pack("{so ss sI sI}", "tag", refs_new_tag(job->computer->refs), "format",
                                json_get_string(job->arguments, "format", ""), "depth",
                                (json_int_t)json_get_integer(reading->document, "depth", 0), "room",
                                (json_int_t)reading->room);
    call(job, (struct script_call){.method = "render", .request = request}, on_rendered);
}

static void find_hosts(struct job *job, bool again)
{
    json_t *request = json_pack("{sb}", "again", again);
    call(job, (struct script_call){.method = "hosts", .request = request, .answer = ANSWER_NODES}, on_hosts);
}

static json_t *pop(json_t *stack)
{
    json_t *last = json_incref(json_array_get(stack, json_array_size(stack) - 1));
    json_array_remove(stack, json_array_size(stack) - 1);
    return last;
}

static void next_root(struct job *job, json_t *unused);

static void on_root(struct job *job, json_t *root)
{
    const char *handle = json_get_string(root, "objectId", NULL);
    if (handle)
        call(job, (struct script_call){.method = "adopt", .handle = handle}, next_root);
    else
        next_root(job, NULL);
}

static void next_root(struct job *job, json_t *unused)
{
    struct reading *reading = job->state;
    AUTO_JSON json_t *node = pop(reading->roots);
    if (node)
        document_resolve(job, reading->document, json_integer_value(node), on_root);
    else
        find_hosts(job, true);
}

static void on_hosts(struct job *job, json_t *hosts)
{
    struct reading *reading = job->state;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_object_get(json_array_get(hosts, i), "value");
        const json_t *root = json_object_get(json_object_get(host, "shadowRoot"), "value");
        json_t *node = json_object_get(root, "backendNodeId");
        if (node && ++reading->closed_roots > CLOSED_ROOTS_MAX)
            reading->incomplete = true;
        else if (node)
            json_array_append(reading->roots, node);
    }
    if (json_array_size(reading->roots) > 0)
        next_root(job, NULL);
    else
        render(job);
}

static void begin_document(struct job *job, json_t *document)
{
    struct reading *reading = job->state;
    json_decref(reading->document);
    reading->document = document;
    find_hosts(job, false);
}

static void on_owner(struct job *job, json_t *owners)
{
    struct reading *reading = job->state;
    AUTO_JSON json_t *part = pop(reading->parts);
    const json_t *parent = json_object_get(part, "within");
    const char *frame = json_get_string(json_object_get(json_array_get(owners, 0), "value"), "frameId", NULL);
    if (!frame || strlen(frame) >= sizeof(((struct tab *)NULL)->id)) {
        next_part(job);
        return;
    }
    const char *session =
        iframes_session(job->computer->frames, frame) ?: json_get_string(parent, "session", "");
    begin_document(job, json_pack("{ss ss ss ss sI sI}", "tab", json_get_string(parent, "tab", ""), "session",
                                  session, "frame", frame, "parent", json_get_string(parent, "tag", ""),
                                  "owner", (json_int_t)json_get_integer(part, "number", 0), "depth",
                                  (json_int_t)json_get_integer(part, "depth", 0)));
}

static void next_part(struct job *job)
{
    struct reading *reading = job->state;
    while (json_array_size(reading->parts) > 0) {
        const json_t *part = json_array_get(reading->parts, json_array_size(reading->parts) - 1);
        json_t *parent = json_object_get(part, "within");
        if (parent && reading->room > 0) {
            json_t *request = json_pack("{ss sI}", "tag", json_get_string(parent, "tag", ""), "number",
                                        (json_int_t)json_get_integer(part, "number", 0));
            document_call(job, parent, (struct script_call){"read", "owner", request, .answer = ANSWER_NODES},
                          on_owner);
            return;
        }
        if (parent)
            reading->incomplete = true;
        else
            buf_append_text(&reading->text, json_string_value(part));
        json_decref(pop(reading->parts));
    }
    finish(job);
}

static void begin_tab(struct job *job, json_t *unused)
{
    const struct tab *tab = job_live_tab(job);
    if (tab)
        begin_document(job,
                       json_pack("{ss ss ss}", "tab", tab->id, "session", tab->session, "frame", tab->id));
}

static void clean_up(struct job *job)
{
    struct reading *reading = job->state;
    visit_finish(job);
    json_decref(reading->document);
    json_decref(reading->roots);
    json_decref(reading->parts);
    json_decref(reading->result);
    buf_clear(&reading->text);
    free(reading);
}

static void run_read(struct job *job)
{
    struct reading *reading = job->state = NEW(struct reading);
    *reading = (struct reading){.roots = json_array(), .parts = json_array(), .room = TEXT_MAX};
    job->clean_up = clean_up;
    begin_tab(job, NULL);
}

const struct tool read_tools[] = {
    {"browser_read", run_read, TOOL_BROWSER},
    {NULL},
};
