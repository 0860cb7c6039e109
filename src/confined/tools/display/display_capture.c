/*
 * Input reaches Chromium by way of the X server, so the page may not have heard of it yet. A capture that
 * follows input waits for the program that has the focus. One such is therefore made and dropped, before the
 * page is asked whether it is loading and has painted.
 */
#include "confined/tools/display/display_capture.h"

#include "confined/tools/browser/page_drawn.h"

struct capture {
    struct screen_operation operation;
    struct capture_request request;
    struct screen *display;
    struct page *page;
    struct screen_operation *grab;
    struct page_drawn *paint;
    const char *unpainted;
    screen_captured_fn *done;
    void *context;
};

static void destroy(struct screen_operation *operation)
{
    struct capture *capture = (struct capture *)operation;
    if (capture->grab)
        capture->grab->cancel(capture->grab);
    page_drawn_cancel(capture->paint);
    page_unref(capture->page);
    free(capture);
}

static void on_captured(void *context, struct captured picture, const struct error *err)
{
    struct capture *capture = context;
    capture->grab = NULL;
    picture.unpainted = capture->unpainted;
    capture->done(capture->context, picture, err);
    destroy(&capture->operation);
}

static void on_painted(void *context, bool painted)
{
    struct capture *capture = context;
    capture->paint = NULL;
    if (!painted)
        capture->unpainted = UNPAINTED_TAB ", so its window is blank or shows what was there before";
    capture->request.after_input = false;
    capture->grab =
        capture->display->driver->capture(capture->display, &capture->request, on_captured, capture);
}

static void await_paint(struct capture *capture)
{
    capture->paint = page_drawn_await(capture->page, PAGE_DRAWN_MS, on_painted, capture);
}

static void on_input_taken(void *context, struct captured picture, const struct error *err)
{
    struct capture *capture = context;
    capture->grab = NULL;
    if (err)
        on_captured(capture, picture, err);
    else
        await_paint(capture);
}

struct screen_operation *display_capture(struct screen *display, struct page *page,
                                         const struct capture_request *request, screen_captured_fn *done,
                                         void *context)
{
    struct capture *capture = NEW(struct capture);
    *capture =
        (struct capture){{destroy}, *request, display, page_ref(page), .done = done, .context = context};
    capture->request.after_input |= page_showing(page)->had_input;
    if (capture->request.after_input)
        capture->grab = display->driver->capture(display, &capture->request, on_input_taken, capture);
    else
        await_paint(capture);
    return &capture->operation;
}
