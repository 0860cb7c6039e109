#include "x11/capture.h"

#include "base/text.h"
#include "x11/image.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xcb/shm.h>

static xcb_shm_seg_t segment;
static uint32_t *shared; /* the server writes the screen here */

static int share_memory(struct display *display, struct error *err)
{
    size_t size = (size_t)display->width * display->height * sizeof(uint32_t);
    AUTO_FD int fd = memfd_create("screen", MFD_CLOEXEC);
    void *memory = fd < 0 || ftruncate(fd, (off_t)size) < 0 ? MAP_FAILED
                                                            : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return fail_errno(err, "cannot share memory with the display");
    shared = memory;
    segment = xcb_generate_id(display->x);
    xcb_shm_attach_fd(display->x, segment, take_fd(&fd), false);
    return 0;
}

static int number(const json_t *request, const char *key)
{
    return (int)json_get_integer(request, key, 0);
}

static int take_picture(struct display *display, const json_t *request, struct buf *out, struct error *err)
{
    if (!shared && share_memory(display, err) < 0)
        return -1;
    struct image area = {shared, number(request, "area_width"), number(request, "area_height")};
    struct image picture = {shared, number(request, "width"), number(request, "height")};
    AUTO_FREE xcb_shm_get_image_reply_t *reply =
        xcb_shm_get_image_reply(display->x,
                                xcb_shm_get_image(display->x, display->root, (int16_t)number(request, "x"),
                                                  (int16_t)number(request, "y"), area.width, area.height,
                                                  UINT32_MAX, XCB_IMAGE_FORMAT_Z_PIXMAP, segment, 0),
                                NULL);
    if (!reply)
        return fail(err, ERR_UNAVAILABLE, "the display gave no picture: its size may have been changed");

    AUTO_FREE uint32_t *scaled = NULL;
    if (picture.width != area.width || picture.height != area.height) {
        picture.pixels = scaled = xcalloc((size_t)picture.width * picture.height, sizeof(uint32_t));
        image_scale(&area, &picture);
    }
    if (streq(json_get_string(request, "format", ""), "jpeg"))
        image_encode_jpeg(&picture, number(request, "quality"), out);
    else
        image_encode_png(&picture, out);
    return 0;
}

void capture_request(struct display *display, struct channel *channel, json_t *request)
{
    AUTO_BUF struct buf picture = {0};
    struct error err;
    if (take_picture(display, request, &picture, &err) < 0) {
        channel_fail(channel, &err);
    } else {
        struct stream *lane = channel_lane(channel, LANE_MAIN);
        stream_write(lane, picture.data, picture.length);
        stream_close(lane);
        channel_reply(channel, NULL);
    }
    display_sync(display);
}
