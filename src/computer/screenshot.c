#include "computer/screenshot.h"

#include "computer/page_capture.h"

static void on_captured(void *context, json_t *png, const struct error *err)
{
    struct job *job = context;
    job_resumed(job);
    if (err) {
        job_fail(job, err);
        return;
    }
    /* A frame's id says what part of the screen it shows, and at what size, so nothing need be stored. */
    struct size size = page_size(job->computer->page);
    json_t *frame_id = json_sprintf("0,0,%d,%d@%dx%d", size.width, size.height, size.width, size.height);
    job_finish(job, json_pack("{s{sO ss si si so}}", "image", "data", png, "mime_type", "image/png", "width",
                              size.width, "height", size.height, "frame_id", frame_id));
}

static void cancel_capture(void *capture)
{
    capture_cancel(capture);
}

void screenshot_after_action(struct job *job)
{
    job_await(job, cancel_capture, page_capture(job->computer->page, on_captured, job));
}

const struct tool screenshot_tools[] = {
    {"computer_screenshot", screenshot_after_action},
    {0},
};
