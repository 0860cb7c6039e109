#include "confined/tools/browser/page_load.h"

#include "lib/base/text.h"
#include "lib/http/respond.h"

enum {
    DOCUMENT_MS = 30000,
    REST_MS = 10000,
    BODIES_KEPT = 1024, /* bytes; Chromium would keep hundreds of megabytes for us */
};

struct load {
    struct page *page;
    char *tab_id, *session, *url;
    bool by_url;   /* only Page.navigate holds its answer until the document arrives */
    bool arrived;  /* the document is there, though perhaps not all that it needs */
    char *frame;   /* the one that moves: in the history, that may be an inner one */
    char *request; /* the id of the request for it */
    char *cause;   /* why that request failed */
    char *refusal; /* what the proxy said, if it answered for the site */
    struct load_outcome *outcome, unwanted_outcome;
    struct cdp_call *navigation;
    struct timer *patience;
    load_fn *done;
    void *context;
};

static const struct {
    const char *cause, *hint;
} hints[] = {
    {"net::ERR_TUNNEL_CONNECTION_FAILED", "the host is unknown, unreachable or not allowed; loading "
                                          "http://HOST/ alone, or `hutch net log`, tells which"},
    {"net::ERR_CONNECTION_REFUSED",
     "localhost is the sandbox's own; --host-port PORT brings in a server of the host"},
    {"net::ERR_ABORTED", "another navigation took its place, or the answer had no page to show"},
};

void load_cancel(struct load *load)
{
    if (!load)
        return;
    cdp_cancel(load->navigation);
    /* Left on, it would copy all the tab's WebSocket messages to us, however large. */
    struct tab *tab = (struct tab *)page_find_session(load->page, load->session);
    if (tab && --tab->loads == 0)
        cdp_send(page_cdp(load->page), load->session, "Network.disable", NULL);
    cdp_unsubscribe(page_cdp(load->page), load);
    timer_destroy(load->patience);
    page_unref(load->page);
    free(load->tab_id);
    free(load->session);
    free(load->url);
    free(load->frame);
    free(load->request);
    free(load->cause);
    free(load->refusal);
    free(load);
}

static void finish(struct load *load, const struct error *err)
{
    struct error failure;
    if (err) {
        failure = *err;
        error_prefix(&failure, "cannot load %.300s", load->url);
    }
    load->done(load->context, page_failure(load->page) ?: err ? &failure : NULL);
    load_cancel(load);
}

static void keep(char **kept, const char *text)
{
    free(*kept);
    *kept = text ? xstrdup(text) : NULL;
}

static void conclude(struct load *load)
{
    /* An error status with no body makes Chromium show a page of its own, but the site did answer. */
    bool failed = load->cause && !streq(load->cause, "net::ERR_HTTP_RESPONSE_CODE_FAILURE");
    if (!failed && !load->refusal) {
        finish(load, NULL);
        return;
    }
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "%s",
         load->outcome->download ? "it is a download" : load->refusal ?: load->cause);
    FOR_EACH(each, hints)
        if (streq(err.message, each->cause))
            error_hint(&err, "%s", each->hint);
    finish(load, &err);
}

static void on_patience_ended(void *context)
{
    struct load *load = context;
    if (load->arrived) {
        conclude(load);
        return;
    }
    /* Until a navigation ends, Chromium holds back every call for the tab's page. */
    cdp_send(page_cdp(load->page), load->session, "Page.stopLoading", NULL);
    finish(load, FAILURE(ERR_TIMEOUT, "no answer came within %d s", DOCUMENT_MS / 1000));
}

static void arrive(struct load *load)
{
    if (!load->arrived)
        timer_start(load->patience, REST_MS);
    load->arrived = true;
}

static bool in_main_frame(const struct load *load, const json_t *params)
{
    return streq(json_get_string(params, "frameId", ""), load->tab_id);
}

static bool in_tab(const struct load *load, const char *session)
{
    return session && streq(session, load->session);
}

static void on_response(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (!streq(json_get_string(params, "type", ""), "Document") || !in_main_frame(load, params))
        return;
    const json_t *response = json_object_get(params, "response");
    load->outcome->status = (int)json_get_integer(response, "status", 0);
    keep(&load->refusal, json_get_string(json_object_get(response, "headers"), HTTP_ERROR_HEADER, NULL));
}

static void on_started(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (load->by_url || load->arrived || !in_tab(load, session))
        return;
    if (in_main_frame(load, params))
        keep(&load->request, json_get_string(params, "loaderId", ""));
    if (in_main_frame(load, params) ||
        (!load->request && after_prefix(json_get_string(params, "navigationType", ""), "history")))
        keep(&load->frame, json_get_string(params, "frameId", ""));
}

static void on_request_failed(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (load->request && !load->arrived && streq(json_get_string(params, "requestId", ""), load->request))
        keep(&load->cause, json_get_string(params, "errorText", ""));
}

static void on_committed(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (load->by_url || !in_tab(load, session) ||
        json_object_get(json_object_get(params, "frame"), "parentId"))
        return;
    if (streq(json_get_string(params, "type", ""), "BackForwardCacheRestore"))
        conclude(load);
    else
        arrive(load);
}

static void on_stopped(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (streq(json_get_string(params, "frameId", ""), load->frame) && !load->navigation)
        conclude(load);
}

static void on_crashed(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    struct error err;
    page_crash_error(&err);
    if (in_tab(load, session))
        finish(load, &err);
}

static void on_detached(void *context, const char *parent, json_t *params)
{
    struct load *load = context;
    if (in_tab(load, json_get_string(params, "sessionId", NULL)))
        finish(load, FAILURE(ERR_NOT_FOUND, "the tab was closed"));
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct load *load = context;
    load->navigation = NULL;
    const char *cause = json_get_string(result, "errorText", "");
    if (err && strstr(err->message, "invalid URL")) {
        finish(load, FAILURE(ERR_INVALID_ARGUMENT, "url is not a valid URL"));
    } else if (err) {
        finish(load, err);
    } else if (*cause) {
        keep(&load->cause, cause);
        load->outcome->download = json_get_bool(result, "isDownload");
        /* Any other failure shows an error page, and calls fail until that is in place. */
        streq(cause, "net::ERR_ABORTED") ? conclude(load) : arrive(load);
    } else if (load->by_url) {
        /* A move within the same document has no loader. */
        json_object_get(result, "loaderId") ? arrive(load) : conclude(load);
    }
}

struct load *page_go(struct page *page, const struct tab *tab, const struct destination *destination,
                     struct load_outcome *outcome, load_fn *done, void *context)
{
    struct cdp *cdp = page_cdp(page);
    struct load *load = NEW(struct load);
    *load = (struct load){
        .page = page_ref(page),
        .tab_id = xstrdup(tab->id),
        .frame = xstrdup(tab->id),
        .session = xstrdup(tab->session),
        .url = typed_url_complete(destination->url),
        .by_url = destination->kind == GO_TO_URL,
        .outcome = outcome ?: &load->unwanted_outcome,
        .patience = timer_new(on_patience_ended, load),
        .done = done,
        .context = context,
    };
    cdp_subscribe(cdp, "Page.frameStartedNavigating", on_started, load);
    cdp_subscribe(cdp, "Network.responseReceived", on_response, load);
    cdp_subscribe(cdp, "Network.loadingFailed", on_request_failed, load);
    cdp_subscribe(cdp, "Page.frameNavigated", on_committed, load);
    cdp_subscribe(cdp, "Page.frameStoppedLoading", on_stopped, load);
    cdp_subscribe(cdp, "Inspector.targetCrashed", on_crashed, load);
    cdp_subscribe(cdp, "Target.detachedFromTarget", on_detached, load);
    if (((struct tab *)tab)->loads++ == 0)
        cdp_send(
            cdp, tab->session, "Network.enable",
            json_pack("{si si}", "maxTotalBufferSize", BODIES_KEPT, "maxResourceBufferSize", BODIES_KEPT));

    const char *method = "Page.reload";
    json_t *params = NULL;
    if (destination->kind == GO_TO_URL) {
        method = "Page.navigate";
        params = json_pack("{so}", "url", json_text(load->url));
    } else if (destination->kind == GO_TO_ENTRY) {
        method = "Page.navigateToHistoryEntry";
        params = json_pack("{sI}", "entryId", (json_int_t)destination->entry);
    }
    load->navigation = cdp_call(cdp, tab->session, method, params, DOCUMENT_MS + REST_MS, on_answer, load);
    timer_start(load->patience, DOCUMENT_MS);
    return load;
}

struct load *page_load(struct page *page, const struct tab *tab, const char *url, load_fn *done,
                       void *context)
{
    return page_go(page, tab, &(struct destination){GO_TO_URL, url}, NULL, done, context);
}
