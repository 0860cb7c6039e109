#include "computer/page_load.h"

#include "base/text.h"
#include "http/forward.h"

enum {
    DOCUMENT_MS = 30000,
    REST_MS = 10000,
    BODIES_KEPT = 1024, /* bytes; Chromium would keep hundreds of megabytes for us */
};

struct load {
    struct page *page;
    char *tab_id, *session, *url;
    char *refusal; /* what the proxy said, if it answered for the site */
    struct cdp_call *navigation;
    struct cdp_subscription *response, *stop;
    struct timer *patience;
    load_fn *done;
    void *context;
};

void load_cancel(struct load *load)
{
    if (!load)
        return;
    cdp_cancel(load->navigation);
    /* Left on, it would copy all the tab's WebSocket messages to us, however large. */
    cdp_send(page_cdp(load->page), load->session, "Network.disable", NULL);
    cdp_unsubscribe(load->response);
    cdp_unsubscribe(load->stop);
    timer_destroy(load->patience);
    page_unref(load->page);
    free(load->tab_id);
    free(load->session);
    free(load->url);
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

static void on_loaded(void *context)
{
    struct load *load = context;
    struct error err;
    if (load->refusal)
        fail(&err, ERR_UNAVAILABLE, "%s", load->refusal);
    finish(load, load->refusal ? &err : NULL);
}

static void on_response(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (!streq(json_get_string(params, "type", ""), "Document") ||
        !streq(json_get_string(params, "frameId", ""), load->tab_id))
        return;
    const json_t *headers = json_object_get(json_object_get(params, "response"), "headers");
    const char *refusal = json_get_string(headers, HTTP_ERROR_HEADER, NULL);
    if (refusal && !load->refusal)
        load->refusal = xstrdup(refusal);
}

static void on_stopped(void *context, const char *session, json_t *params)
{
    struct load *load = context;
    if (!load->navigation && streq(json_get_string(params, "frameId", ""), load->tab_id))
        on_loaded(load);
}

static void on_navigated(void *context, json_t *result, const struct error *err)
{
    struct load *load = context;
    load->navigation = NULL;
    const char *cause = json_get_string(result, "errorText", "");
    struct error failure;
    if (err && err->code == ERR_TIMEOUT) {
        fail(&failure, ERR_TIMEOUT, "no answer came within %d s", DOCUMENT_MS / 1000);
        finish(load, &failure);
    } else if (err) {
        finish(load, err);
    } else if (*cause) {
        fail(&failure, ERR_UNAVAILABLE, "%s",
             json_get_bool(result, "isDownload") ? "it is a download" : cause);
        if (streq(cause, "net::ERR_TUNNEL_CONNECTION_FAILED"))
            error_hint(
                &failure,
                "the host is unknown, unreachable or not allowed; the same URL with http:// tells which");
        else if (streq(cause, "net::ERR_CONNECTION_REFUSED"))
            error_hint(&failure,
                       "localhost is the sandbox's own; --host-port PORT brings in a server of the host");
        finish(load, &failure);
    } else if (!json_object_get(result, "loaderId")) { /* a move within the same document */
        finish(load, NULL);
    } else {
        timer_start(load->patience, REST_MS);
    }
}

struct load *page_load(struct page *page, const struct tab *tab, const char *url, load_fn *done,
                       void *context)
{
    struct cdp *cdp = page_cdp(page);
    struct load *load = NEW(struct load);
    *load = (struct load){
        .page = page_ref(page),
        .tab_id = xstrdup(tab->id),
        .session = xstrdup(tab->session),
        .url = xstrdup(url),
        .response = cdp_subscribe(cdp, "Network.responseReceived", on_response, load),
        .stop = cdp_subscribe(cdp, "Page.frameStoppedLoading", on_stopped, load),
        .patience = timer_new(on_loaded, load),
        .done = done,
        .context = context,
    };
    cdp_send(cdp, tab->session, "Network.enable",
             json_pack("{si si}", "maxTotalBufferSize", BODIES_KEPT, "maxResourceBufferSize", BODIES_KEPT));
    load->navigation = cdp_call(cdp, tab->session, "Page.navigate", json_pack("{so}", "url", json_text(url)),
                                DOCUMENT_MS, on_navigated, load);
    return load;
}
