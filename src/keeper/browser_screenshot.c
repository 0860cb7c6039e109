/* computer_screenshot, on the browser's active tab. */
#include "computer/page_capture.h"
#include "keeper/browser.h"

struct screenshot {
    struct channel *client;
    struct capture *capture;
    struct size size;
};

static void on_captured(void *context, json_t *png, const struct error *err)
{
    AUTO_FREE struct screenshot *shot = context;
    if (err) {
        channel_fail(shot->client, err);
        return;
    }
    /* A frame's id says what part of the screen it shows, and at what size, so nothing need be stored. */
    int width = shot->size.width, height = shot->size.height;
    json_t *frame_id = json_sprintf("0,0,%d,%d@%dx%d", width, height, width, height);
    channel_reply(shot->client,
                  json_pack("{s{sO ss si si so}}", "image", "data", png, "mime_type", "image/png", "width",
                            width, "height", height, "frame_id", frame_id));
}

static void on_client_gone(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct screenshot *shot = context;
    capture_cancel(shot->capture);
}

static void take_screenshot(struct service *service, struct channel *client, json_t *arguments)
{
    struct page *page = browser_page(service);
    struct screenshot *shot = NEW(struct screenshot);
    *shot = (struct screenshot){client, page_capture(page, on_captured, shot), page_size(page)};
    channel_watch(client, NULL, on_client_gone, shot);
}

void handle_computer_screenshot(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_when_ready(keeper, "browser", client, arguments, take_screenshot);
}
