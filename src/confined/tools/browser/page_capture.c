/*
 * Screenshots of the active tab. Chromium refuses one while a navigation swaps renderers, and gives whatever
 * size the last CDP client set. It has no event for the end of either, so it is tried until it is right.
 */
#include "confined/tools/browser/page_screen.h"

#include "confined/tools/browser/page_drawn.h"

#define NO_FRAME UNPAINTED_TAB ", so the picture is white"
#define NO_TAB "nothing was painted: no tab is open, so the picture is white"

enum {
    DRAWN_WITHOUT_URL_MS = 1000,
    RETRY_MS = 10,
};

struct capture {
    struct capture_request request;
    struct page *page;
    struct cdp_call *call;
    struct timer *next_try;
    int64_t started, deadline; /* the deadline is 0 until something has to be tried again */
    bool resized;
    struct steps *steps;
};

static void destroy(void *pending)
{
    struct capture *capture = pending;
    cdp_cancel(capture->call);
    timer_destroy(capture->next_try);
    page_unref(capture->page);
    free(capture);
}

/* `result` is stolen. */
static void finish(struct capture *capture, json_t *result, const struct error *err)
{
    steps_resume(capture->steps, result, err);
    json_decref(result);
    destroy(capture);
}

static void finish_white(struct capture *capture, const char *why)
{
    struct capture_request *request = &capture->request;
    AUTO_FREE char *white = picture_white(request->format, request->area.size);
    request->unpainted = why;
    finish(capture, capture_result(request, json_string(white), request->area.size), NULL);
}

static void on_picture(struct capture *capture, json_t *data)
{
    const struct screen_area *area = &capture->request.area;
    struct size wanted = area->size, got = {0};
    picture_read_size(capture->request.format, json_string_value(data) ?: "", &got);
    /* Chromium scales in single precision, so it may round half a pixel the other way. */
    int slack = wanted.width < area->extent.width;
    if (got.width == wanted.width && abs(got.height - wanted.height) <= slack) {
        finish(capture, capture_result(&capture->request, json_incref(data), got), NULL);
        return;
    }
    if (!capture->resized) {
        capture->deadline = loop_now() + PAGE_DRAWN_MS;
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

static void try_later(struct capture *capture)
{
    capture->deadline = 0;
    timer_start(capture->next_try, RETRY_MS);
}

static void on_refused(struct capture *capture, const struct error *err)
{
    const struct tab *tab = page_active_tab(capture->page);
    capture->deadline = capture->deadline ?: loop_now() + PAGE_DRAWN_MS;
    if (loop_now() < capture->deadline)
        timer_start(capture->next_try, RETRY_MS);
    else if (tab && tab->loading_since > 0)
        finish_white(capture, NO_FRAME);
    else
        finish(capture, NULL, err);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct capture *capture = context;
    capture->call = NULL;
    if (page_is_too_early(capture->page, capture->started))
        try_later(capture);
    else if (!err)
        on_picture(capture, json_object_get(result, "data"));
    else if (page_failure(capture->page))
        finish(capture, NULL, err);
    else if (err->code == ERR_TIMEOUT)
        finish_white(capture, NO_FRAME);
    else
        on_refused(capture, err);
}

static int patience(const struct tab *tab)
{
    return *tab->url ? PAGE_DRAWN_MS : DRAWN_WITHOUT_URL_MS;
}

/* `clip` is stolen, and may be NULL. */
static void take_picture(struct capture *capture, const struct tab *tab, json_t *clip)
{
    const struct capture_request *request = &capture->request;
    json_t *params = json_pack("{sb ss so*}", "optimizeForSpeed", true, "format",
                               picture_format_name(request->format), "clip", clip);
    if (request->format == PICTURE_JPEG)
        json_object_set_new(params, "quality", json_integer(request->quality));
    capture->call = cdp_call(page_cdp(capture->page), tab->session, "Page.captureScreenshot", params,
                             patience(tab), on_answer, capture);
}

/* A clip is measured from the corner of the document, not that of the window. */
static void on_metrics(void *context, json_t *result, const struct error *err)
{
    struct capture *capture = context;
    const struct tab *tab = page_active_tab(capture->page);
    capture->call = NULL;
    if (err) {
        on_answer(capture, NULL, err);
    } else if (!tab) {
        finish_white(capture, NO_TAB);
    } else {
        const struct screen_area *area = &capture->request.area;
        const json_t *viewport = json_object_get(result, "cssVisualViewport");
        take_picture(capture, tab,
                     json_pack("{sf sf si si sf}", "x",
                               json_number_value(json_object_get(viewport, "pageX")) + area->origin.x, "y",
                               json_number_value(json_object_get(viewport, "pageY")) + area->origin.y,
                               "width", area->extent.width, "height", area->extent.height, "scale",
                               (double)area->size.width / area->extent.width));
    }
}

static void start_capture(struct capture *capture, const struct tab *tab)
{
    struct cdp *cdp = page_cdp(capture->page);
    struct size whole = page_size(capture->page), wanted = capture->request.area.size;
    cdp_send(cdp, tab->session, "Page.bringToFront", NULL);
    if (wanted.width == whole.width && wanted.height == whole.height)
        take_picture(capture, tab, NULL);
    else
        capture->call =
            cdp_call(cdp, tab->session, "Page.getLayoutMetrics", NULL, patience(tab), on_metrics, capture);
}

static void try_capture(void *context)
{
    struct capture *capture = context;
    struct page *page = capture->page;
    struct error err;
    const struct tab *tab = page_live_tab(page, &err);
    if (!page_failure(page) && !page_active_tab(page))
        finish_white(capture, NO_TAB);
    else if (!tab)
        finish(capture, NULL, page_failure(page) ?: &err);
    else if (page_is_too_early(page, capture->started))
        try_later(capture);
    else
        start_capture(capture, tab);
}

void page_capture(struct page *page, const struct capture_request *request, struct steps *steps,
                  channel_done_fn *next)
{
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){
        .request = *request,
        .page = page_ref(page),
        .next_try = timer_after(0, try_capture, capture),
        .started = loop_now(),
        .steps = steps,
    };
    steps_await(steps, destroy, capture, next);
}
