/*
 * browser_read. Each document is read on its own: first its closed shadow roots are handed to the script,
 * then the script renders it as parts, which are text and places for frames. The parts wait on a stack, so
 * that a frame's own parts take its place.
 */
#include "confined/tools/browser/document.h"
#include "confined/tools/core/excerpt.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/operations/tool_result.h"

#include <stdio.h>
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

RECORD(rendering, (TEXT, url), (TEXT, title, .otherwise_text = ""), (TEXT, tag), (BOOL, incomplete),
       (JSON, parts));
RECORD(frame_place, (INTEGER, number), (INTEGER, depth));

struct reading {
    struct visit visit;
    struct args_browser_read args;
    struct document document;           /* the one being read */
    struct document frames[FRAMES_MAX]; /* each is a copy of the parent, but for `owner` and `depth` */
    json_t *roots; /* node ids of its closed shadow roots that the script has yet to be given */
    json_t *parts; /* texts, and indexes of `frames`; the next is the last */
    json_t *result;
    struct buf text;
    size_t room;
    int frame_count, closed_roots, attempts;
    bool incomplete;
};

static void begin_tab(struct job *job, json_t *unused);
static void next_part(struct job *job);
static void on_hosts(struct job *job, json_t *hosts);

static void call(struct job *job, struct script_call what, job_step *next)
{
    struct reading *reading = job->state;
    what.script = "read";
    document_call(job, &reading->document, what, next);
}

static void finish(struct job *job)
{
    struct reading *reading = job->state;
    if (reading->incomplete)
        buf_append_text(&reading->text, "[the page is too large to read whole: some of it is left out]\n");
    size_t offset = (size_t)MAX(reading->args.offset, 0);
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

static void add_frame(struct reading *reading, const json_t *part)
{
    if (reading->frame_count == FRAMES_MAX) {
        reading->incomplete = true;
        return;
    }
    RECORD_FROM(frame_place, place, part);
    struct document *frame = &reading->frames[reading->frame_count];
    *frame = reading->document;
    frame->owner = place.number;
    frame->depth = place.depth;
    json_array_append_new(reading->parts, json_integer(reading->frame_count++));
}

static void on_rendered(struct job *job, json_t *answer)
{
    struct reading *reading = job->state;
    if (!answer && !reading->result) { /* a navigation replaced the document meanwhile */
        if (++reading->attempts < ATTEMPTS_MAX)
            job_sleep(job, RETRY_MS, begin_tab);
        else
            job_refuse(job, ERR_UNAVAILABLE, "cannot read the page: %s", job->refusal ?: "it keeps changing");
        return;
    }
    RECORD_FROM(rendering, rendering, answer);
    struct document *document = &reading->document;
    if (!reading->result) {
        const struct tab *tab = page_find_tab(job->toolset->page, document->tab);
        reading->result = json_pack("{ss ss}", "url",
                                    rendering.url
                                        ?: tab ? tab->url
                                               : "",
                                    "title", rendering.title);
    }
    if (rendering.tag && strlen(rendering.tag) < TAG_SIZE) {
        snprintf(document->tag, TAG_SIZE, "%s", rendering.tag);
        refs_remember(job->toolset->refs, document);
    }
    reading->incomplete |= rendering.incomplete;

    const json_t *parts = rendering.parts;
    for (size_t i = json_array_size(parts); i-- > 0;) {
        json_t *part = json_array_get(parts, i);
        size_t length = json_string_length(part);
        reading->room -= length < reading->room ? length : reading->room;
        if (json_is_object(part))
            add_frame(reading, part);
        else if (length > 0)
            json_array_append(reading->parts, part);
    }
    next_part(job);
}

static void render(struct job *job)
{
    struct reading *reading = job->state;
    json_t *request =
        json_pack("{so ss sI sI}", "tag", refs_new_tag(job->toolset->refs), "format", reading->args.format,
                  "depth", (json_int_t)reading->document.depth, "room", (json_int_t)reading->room);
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
        document_resolve(job, &reading->document, json_integer_value(node), on_root);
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

static void on_owner(struct job *job, json_t *owners)
{
    struct reading *reading = job->state;
    AUTO_JSON json_t *index = pop(reading->parts);
    const char *frame = json_get_string(json_object_get(json_array_get(owners, 0), "value"), "frameId", NULL);
    if (!frame || strlen(frame) >= CDP_ID_SIZE) {
        next_part(job);
        return;
    }
    struct document *document = &reading->document;
    *document = reading->frames[json_integer_value(index)];
    const char *session = page_iframe_session(job->toolset->page, frame);
    if (session)
        snprintf(document->session, CDP_ID_SIZE, "%s", session);
    snprintf(document->frame, CDP_ID_SIZE, "%s", frame);
    memcpy(document->parent, document->tag, TAG_SIZE);
    *document->tag = '\0';
    find_hosts(job, false);
}

static void next_part(struct job *job)
{
    struct reading *reading = job->state;
    while (json_array_size(reading->parts) > 0) {
        const json_t *part = json_array_get(reading->parts, json_array_size(reading->parts) - 1);
        if (json_is_integer(part) && reading->room > 0) {
            const struct document *parent = &reading->frames[json_integer_value(part)];
            json_t *request = json_pack("{ss sI}", "tag", parent->tag, "number", (json_int_t)parent->owner);
            document_call(job, parent, (struct script_call){"read", "owner", request, .answer = ANSWER_NODES},
                          on_owner);
            return;
        }
        if (json_is_integer(part))
            reading->incomplete = true;
        else
            buf_append_text(&reading->text, json_string_value(part));
        json_decref(pop(reading->parts));
    }
    finish(job);
}

static void begin_tab(struct job *job, json_t *unused)
{
    struct reading *reading = job->state;
    const struct tab *tab = job_live_tab(job);
    if (!tab)
        return;
    reading->document = (struct document){0};
    memcpy(reading->document.tab, tab->id, CDP_ID_SIZE);
    memcpy(reading->document.frame, tab->id, CDP_ID_SIZE);
    memcpy(reading->document.session, tab->session, CDP_ID_SIZE);
    find_hosts(job, false);
}

static void clean_up(struct job *job)
{
    struct reading *reading = job->state;
    visit_finish(job);
    record_clear(&reading->args);
    json_decref(reading->roots);
    json_decref(reading->parts);
    json_decref(reading->result);
    buf_clear(&reading->text);
}

void run_browser_read(struct job *job)
{
    struct reading *reading = job->state = NEW(struct reading);
    *reading = (struct reading){.roots = json_array(), .parts = json_array(), .room = TEXT_MAX};
    record_read(&args_browser_read_record, job->arguments, &reading->args, NULL);
    job->clean_up = clean_up;
    begin_tab(job, NULL);
}
