/* The window of a browser on a display. */
#include "confined/keeper/services/rows.h"

#include "confined/tools/core/toolset.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define WORLD "hutch-window"
#define BINDING "hutchInFront"

enum {
    CALL_MS = 10000,
};

static void set_bounds(struct page *page, const json_t *window, json_t *bounds)
{
    cdp_send(page_cdp(page), NULL, "Browser.setWindowBounds",
             json_pack("{sO* so}", "windowId", json_object_get(window, "windowId"), "bounds", bounds));
}

static void on_window(void *page, json_t *window, const struct error *err)
{
    struct size size = page_size(page);
    bool managed = service_is_up(&desktop_service);
    if (!err)
        set_bounds(page, window, json_pack("{ss}", "windowState", managed ? "maximized" : "normal"));
    if (!err && !managed) /* a pixel more, as in chromium_argv() */
        set_bounds(page, window,
                   json_pack("{si si si si}", "left", 0, "top", 0, "width", size.width + 1, "height",
                             size.height + 1));
    page_unref(page);
}

void browser_fit_window(void)
{
    struct page *page = browser_service.keeper->computer->page;
    const struct tab *tab =
        browser_service.state == SERVICE_READY && browser_service.live ? page_active_tab(page) : NULL;
    if (tab)
        cdp_call(page_cdp(page), tab->session, "Browser.getWindowForTarget", NULL, CALL_MS, on_window,
                 page_ref(page));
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
    if (install_read("share/hutch/page/in_front.js", &script, &err) < 0) {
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
