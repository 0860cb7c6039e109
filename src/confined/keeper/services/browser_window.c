#include "confined/keeper/services/browser_window.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define WORLD "hutch-window"
#define BINDING "hutchInFront"

enum {
    CALL_MS = 10000,
    SCRIPT_MAX = 16384,
};

struct fitting {
    struct page *page;
    bool managed;
};

static void on_window(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct fitting *fitting = context;
    struct size size = page_size(fitting->page);
    AUTO_JSON json_t *steps =
        fitting->managed
            ? json_pack("[{ss}]", "windowState", "maximized")
            : json_pack("[{ss}{si si si si}]", "windowState", "normal", "left", 0, "top", 0, "width",
                        size.width + 1, "height", size.height + 1); /* as in chromium_argv() */
    for (size_t i = 0; !err && i < json_array_size(steps); i++)
        cdp_send(page_cdp(fitting->page), NULL, "Browser.setWindowBounds",
                 json_pack("{sO* sO}", "windowId", json_object_get(result, "windowId"), "bounds",
                           json_array_get(steps, i)));
    page_unref(fitting->page);
}

void browser_window_fit(struct page *page, bool managed)
{
    const struct tab *tab = page_active_tab(page);
    if (!tab)
        return;
    struct fitting *fitting = NEW(struct fitting);
    *fitting = (struct fitting){page_ref(page), managed};
    cdp_call(page_cdp(page), tab->session, "Browser.getWindowForTarget", NULL, CALL_MS, on_window, fitting);
}

static void on_report(void *context, const char *session, json_t *params)
{
    const struct tab *tab = page_find_session(context, session);
    if (tab && streq(json_get_string(params, "name", ""), BINDING))
        page_note_shown(context, tab, streq(json_get_string(params, "payload", ""), "shown"));
}

/*
 * A binding reaches later documents only while the Runtime domain is on, which would bring every console
 * message onto this connection. So each document is given it anew.
 */
static void add_binding(void *context, const char *session, json_t *params)
{
    if (page_find_session(context, session))
        cdp_send(page_cdp(context), session, "Runtime.addBinding",
                 json_pack("{ss ss}", "name", BINDING, "executionContextName", WORLD));
}

static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    if (event != TAB_OPENED)
        return;
    AUTO_BUF struct buf script = {0};
    struct error err;
    if (install_read("share/hutch/page/in_front.js", SCRIPT_MAX, &script, &err) < 0) {
        log_line("%s", err.message);
        return;
    }
    cdp_send(
        page_cdp(context), tab->session, "Page.addScriptToEvaluateOnNewDocument",
        json_pack("{ss ss sb}", "source", buf_text(&script), "worldName", WORLD, "runImmediately", true));
    add_binding(context, tab->session, NULL);
}

void browser_window_follow_tabs(struct page *page)
{
    page_observe(page, on_tab, page);
    cdp_subscribe(page_cdp(page), "Page.frameNavigated", add_binding, page);
    cdp_subscribe(page_cdp(page), "Page.domContentEventFired", add_binding, page);
    cdp_subscribe(page_cdp(page), "Runtime.bindingCalled", on_report, page);
}
