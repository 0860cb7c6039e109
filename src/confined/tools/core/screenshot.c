#include "confined/tools/core/screenshot.h"

#include "confined/tools/core/screen.h"
#include "confined/tools/display/display_capture.h"
#include "lib/base/text.h"
#include "model/arguments.h"

enum {
    DEFAULT_QUALITY = 80
};

struct shot {
    struct job *job;
    struct capture_request request;
    struct screen_operation *operation;
};

static json_t *describe(const struct capture_request *request, struct captured picture)
{
    struct screen_area area = request->area;
    area.size = picture.size;
    return json_pack("{s{sO ss+ si si so so* ss*}}", "image", "data", picture.data, "mime_type", "image/",
                     picture_format_name(request->format), "width", area.size.width, "height",
                     area.size.height, "frame_id", screen_area_id(&area), "painted",
                     picture.unpainted ? json_false() : NULL, "detail", picture.unpainted);
}

static void on_captured(void *context, struct captured picture, const struct error *err)
{
    AUTO_FREE struct shot *shot = context;
    job_resumed(shot->job);
    if (err)
        job_fail(shot->job, err);
    else
        job_finish(shot->job, describe(&shot->request, picture));
}

static void cancel_shot(void *pending)
{
    AUTO_FREE struct shot *shot = pending;
    shot->operation->cancel(shot->operation);
}

static void take(struct job *job, struct capture_request request)
{
    const struct toolset *toolset = job->toolset;
    struct screen *screen = toolset->screen;
    struct shot *shot = NEW(struct shot);
    *shot = (struct shot){job, request};
    if (toolset->page && screen != toolset->tab_screen)
        shot->operation = display_capture(screen, toolset->page, &shot->request, on_captured, shot);
    else
        shot->operation = screen->driver->capture(screen, &shot->request, on_captured, shot);
    job_await(job, cancel_shot, shot);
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

static void run_screenshot(struct job *job)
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

const struct tool screenshot_tools[] = {
    {"computer_screenshot", run_screenshot},
    {0},
};
