/*
 * Chromium refuses a capture while a navigation swaps renderers, and gives whatever size the last CDP
 * client set. It has no event for the end of either, so a capture is tried until it is right.
 */
#include "computer/page_capture.h"

enum {
    PAINT_MS = 3000,
    PAINT_WITHOUT_URL_MS = 1000,
    RETRY_MS = 10,
};

struct capture {
    struct page *page;
    struct cdp_call *call;
    struct timer *next_try;
    int64_t deadline;
    bool resized;
    capture_fn *done;
    void *context;
};

void capture_cancel(struct capture *capture)
{
    if (!capture)
        return;
    cdp_cancel(capture->call);
    timer_destroy(capture->next_try);
    page_unref(capture->page);
    free(capture);
}

static void finish(struct capture *capture, json_t *png, const struct error *err)
{
    capture->done(capture->context, png, err);
    capture_cancel(capture);
}

static void finish_white(struct capture *capture)
{
    AUTO_FREE char *white = png_white(page_size(capture->page));
    AUTO_JSON json_t *png = json_string(white);
    finish(capture, png, NULL);
}

static void on_picture(struct capture *capture, json_t *png)
{
    struct size wanted = page_size(capture->page), got = {0};
    png_read_size(json_string_value(png) ?: "", &got);
    if (got.width == wanted.width && got.height == wanted.height) {
        finish(capture, png, NULL);
        return;
    }
    if (!capture->resized) {
        capture->deadline = loop_now() + PAINT_MS;
    } else if (loop_now() >= capture->deadline) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "the tab stays at %dx%d instead of %dx%d", got.width, got.height,
             wanted.width, wanted.height);
        error_hint(&err, "another CDP client may be setting its viewport");
        finish(capture, NULL, &err);
        return;
    }
    const struct tab *tab = page_active_tab(capture->page);
    if (tab)
        page_restore_size(capture->page, tab);
    capture->resized = true;
    timer_start(capture->next_try, 0);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct capture *capture = context;
    capture->call = NULL;
    if (!err)
        on_picture(capture, json_object_get(result, "data"));
    else if (page_failure(capture->page))
        finish(capture, NULL, err);
    else if (err->code == ERR_TIMEOUT)
        finish_white(capture);
    else if (loop_now() < capture->deadline)
        timer_start(capture->next_try, RETRY_MS);
    else
        finish(capture, NULL, err);
}

static void try_capture(void *context)
{
    struct capture *capture = context;
    struct page *page = capture->page;
    const struct tab *tab = page_active_tab(page);
    if (page_failure(page)) {
        finish(capture, NULL, page_failure(page));
    } else if (!tab) {
        finish_white(capture);
    } else if (tab->crashed) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "the active tab has crashed");
        error_hint(&err, "reload it, or open another");
        finish(capture, NULL, &err);
    } else {
        cdp_send(page_cdp(page), tab->session, "Page.bringToFront", NULL);
        capture->call = cdp_call(page_cdp(page), tab->session, "Page.captureScreenshot",
                                 json_pack("{sb}", "optimizeForSpeed", true),
                                 *tab->url ? PAINT_MS : PAINT_WITHOUT_URL_MS, on_answer, capture);
    }
}

struct capture *page_capture(struct page *page, capture_fn *done, void *context)
{
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){
        .page = page_ref(page),
        .next_try = timer_new(try_capture, capture),
        .deadline = loop_now() + PAINT_MS,
        .done = done,
        .context = context,
    };
    timer_start(capture->next_try, 0);
    return capture;
}
