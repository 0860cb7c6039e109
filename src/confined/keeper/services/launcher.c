/*
 * The desktop's browser icon, xdg-open and $BROWSER: POST /launch on the inside port, with a Hutch-Url header
 * that may be empty. The caller is hostile, so it chooses the URL and nothing else about the browser.
 */
#include "confined/gateway/gateway.h"
#include "confined/keeper/services/rows.h"
#include "confined/keeper/services/services.h"
#include "confined/tools/core/toolset.h"
#include "lib/base/text.h"
#include "lib/http/respond.h"

#include <strings.h>

enum {
    LAUNCHES_MAX = 32,
    START_MS = 120000,
    OPEN_MS = 10000,
};

struct launch {
    struct stream *client;
    json_t *url;
    bool first; /* it starts the browser, whose blank tab is therefore its own */
};

static size_t launch_count;

static void finish(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct launch *launch = context;
    if (err)
        http_respond_error(launch->client, error_http_status(err->code), err);
    else
        http_respond_text(launch->client, 200, "opened");
    stream_close(launch->client);
    json_decref(launch->url);
    launch_count--;
}

static void on_started(void *context, json_t *status, const struct error *err)
{
    struct launch *launch = context;
    if (err || browser_service.state != SERVICE_READY) {
        finish(launch, NULL, err ?: FAILURE(ERR_UNAVAILABLE, "the browser was stopped"));
        return;
    }
    struct page *page = browser_service.keeper->computer->page;
    const struct tab *tab = page_active_tab(page);
    if (!launch->first || !tab) {
        const char *url =
            json_string_length(launch->url) > 0 ? json_string_value(launch->url) : "about:blank";
        cdp_call(page_cdp(page), NULL, "Target.createTarget", json_pack("{ss}", "url", url), OPEN_MS, finish,
                 launch);
        return;
    }
    if (json_string_length(launch->url) > 0)
        cdp_send(page_cdp(page), tab->session, "Page.navigate", json_pack("{sO}", "url", launch->url));
    finish(launch, NULL, NULL);
}

static bool is_openable(const char *url)
{
    static const char *const schemes[] = {"http://", "https://", "file://"};
    FOR_EACH(scheme, schemes)
        if (strncasecmp(url, *scheme, strlen(*scheme)) == 0)
            return true;
    return !*url;
}

int services_serve_launch(void *context, const struct admitted *request, struct error *err)
{
    const char *url = http_get(request->head, "Hutch-Url");
    /* A page cannot add a header without asking first, nor POST without naming its origin. */
    if (!request->inside || !streq(request->head->method, "POST") || !url ||
        http_get(request->head, "Origin"))
        return fail(err, ERR_DENIED, "only the desktop's own launcher may ask for this");
    if (!service_is_up(&desktop_service))
        return fail(err, ERR_UNAVAILABLE, "no desktop is running in this sandbox");
    if (!is_openable(url)) {
        fail(err, ERR_INVALID_ARGUMENT, "cannot open \"%.200s\"", url);
        return error_hint(err,
                          "give a file that exists, or a URL that begins with http://, https:// or file://");
    }
    if (launch_count == LAUNCHES_MAX)
        return fail(err, ERR_TOO_LARGE, "%d pages are already waiting for the browser", LAUNCHES_MAX);
    struct launch *launch = NEW(struct launch);
    *launch = (struct launch){request->client, json_text(url),
                              .first = launch_count++ == 0 && !service_is_up(&browser_service)};
    keeper_submit(context, json_pack("{ss sb}", "op", "browser_start", "for_desktop", true), START_MS,
                  on_started, launch);
    return 0;
}
