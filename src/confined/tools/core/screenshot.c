#include "confined/tools/core/screenshot.h"

#include "confined/tools/browser/page_drawn.h"
#include "confined/tools/core/screen.h"
#include "lib/base/text.h"
#include "model/arguments.h"

enum {
    DEFAULT_QUALITY = 80
};

static void on_captured(struct job *job, json_t *result)
{
    job_finish(job, json_incref(result));
}

/* The request is the job's state. */
static void capture(struct job *job, job_step *next)
{
    struct screen *screen = job->toolset->screen;
    screen->driver->capture(screen, job->state, &job->steps, job_then(job, next));
}

static void on_drawn(void *context, bool drawn)
{
    struct job *job = context;
    struct capture_request *request = job->state;
    request->after_input = false;
    if (!drawn)
        request->unpainted = UNPAINTED_TAB ", so its window is blank or shows what was there before";
    capture(job, on_captured);
}

static void cancel_wait(void *wait)
{
    page_drawn_cancel(wait);
}

static void await_drawn(struct job *job, json_t *unused)
{
    struct page *page = job->toolset->page;
    if (page)
        steps_await(&job->steps, cancel_wait, page_drawn_await(page, PAGE_DRAWN_MS, on_drawn, job), NULL);
    else
        on_drawn(job, true);
}

/*
 * On a display, input reaches Chromium by way of the X server, so the page may not have heard of it yet. A
 * capture that follows input waits for the program that has the focus. One such is therefore made and
 * dropped, before the page is asked whether it is loading and has painted.
 */
static void take(struct job *job, struct capture_request request)
{
    const struct toolset *toolset = job->toolset;
    bool shows_browser = toolset->page && toolset->screen != toolset->tab_screen;
    request.after_input |= shows_browser && page_showing(toolset->page)->had_input;
    job->state = memcpy(NEW(struct capture_request), &request, sizeof(request));
    if (shows_browser && !request.after_input)
        await_drawn(job, NULL);
    else
        capture(job, shows_browser ? await_drawn : on_captured);
}

void screenshot_of_area(struct job *job, const struct screen_area *area)
{
    take(job, (struct capture_request){*area, .after_input = true});
}

void screenshot_after_action(struct job *job)
{
    const struct screen *screen = job->toolset->screen;
    struct screen_area whole = screen_area_whole(screen->driver->size(screen));
    screenshot_of_area(job, &whole);
}

void run_computer_screenshot(struct job *job)
{
    RECORD_FROM(args_computer_screenshot, args, job->arguments);
    struct size screen = job->toolset->screen->driver->size(job->toolset->screen);
    struct capture_request request = {
        .format = streq(args.format, "jpeg") ? PICTURE_JPEG : PICTURE_PNG,
        .quality = args.quality ? (int)args.quality : DEFAULT_QUALITY,
    };
    struct screen_area within;
    struct error err;
    if (request.format != PICTURE_JPEG && args.quality)
        job_refuse(job, ERR_INVALID_ARGUMENT, "quality goes only with the format jpeg");
    else if (screen_area_parse(args.frame_id, screen, &within, &err) < 0 ||
             screen_area_select(screen, &within, args.region, (int)args.max_width, &request.area, &err) < 0)
        job_fail(job, &err);
    else
        take(job, request);
}
