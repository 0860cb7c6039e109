/*
 * The server copies pixels into memory that it shares with us. That has two halves, used in turn, so that a
 * grab can be compared with the one before: a screen that has not changed is not encoded again.
 */

#include "inside/x11/driver.h"
#include "inside/x11/image.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xcb/shm.h>

enum {
    CATCH_UP_MS = 500,
    UNCHANGED_MS = 60, /* a few frames with no change count as the end of what input set off */
    SETTLE_TRIES = 5,
};

static struct {
    xcb_shm_seg_t segment;
    char *memory;
    size_t half_size;
    size_t newest; /* the offset of the half that has the last grab */
} shared;

static struct x11_capture last_request;
static struct buf picture; /* of the last grab and `last_request`, or empty */

static int reserve(size_t size, struct error *err)
{
    if (size <= shared.half_size)
        return 0;
    if (shared.memory) {
        xcb_shm_detach(x11, shared.segment);
        munmap(TAKE(shared.memory), 2 * shared.half_size);
        shared.half_size = 0;
    }
    AUTO_FD int fd = memfd_create("screen", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)(2 * size)) < 0)
        return fail_errno(err, "cannot make memory to share with the display");
    char *memory = mmap(NULL, 2 * size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return fail_errno(err, "cannot map memory to share with the display");
    shared = (__typeof__(shared)){xcb_generate_id(x11), memory, size};
    xcb_shm_attach_fd(x11, shared.segment, take_fd(&fd), false);
    return 0;
}

/* Returns 1 if the pixels differ from those of the grab before. */
static int grab(const struct x11_capture *request, struct error *err)
{
    size_t size = (size_t)request->area_width * request->area_height * sizeof(uint32_t);
    if (reserve(size, err) < 0)
        return -1;
    size_t offset = shared.half_size - shared.newest;
    AUTO_FREE xcb_shm_get_image_reply_t *reply =
        X11_ASK(shm_get_image, x11_root, (int16_t)request->x, (int16_t)request->y, request->area_width,
                request->area_height, UINT32_MAX, XCB_IMAGE_FORMAT_Z_PIXMAP, shared.segment, offset);
    if (!reply)
        return fail(err, ERR_UNAVAILABLE, "the display refused the capture: its size may have changed");
    shared.newest = offset;
    if (memcmp(shared.memory, shared.memory + shared.half_size, size) == 0)
        return 0;
    buf_clear(&picture);
    return 1;
}

static int grab_when_settled(const struct x11_capture *request, struct error *err)
{
    clients_await_focused(CATCH_UP_MS);
    int changed = grab(request, err) < 0 ? -1 : 1;
    for (int tries = 0; changed > 0 && tries < SETTLE_TRIES; tries++) {
        poll(NULL, 0, UNCHANGED_MS);
        changed = grab(request, err);
    }
    return changed;
}

static void encode(const struct x11_capture *request)
{
    struct image image = {(uint32_t *)(shared.memory + shared.newest), request->area_width,
                          request->area_height};
    AUTO_FREE uint32_t *pixels = NULL;
    if (request->width != image.width || request->height != image.height) {
        pixels = xmalloc((size_t)request->width * request->height * sizeof(*pixels));
        struct image scaled = {pixels, request->width, request->height};
        image_scale(&image, &scaled);
        image = scaled;
    }
    if (request->jpeg_quality)
        image_to_jpeg(&image, request->jpeg_quality, &picture);
    else
        image_to_png(&image, &picture);
}

const struct buf *capture(const struct x11_capture *request, struct error *err)
{
    last_request.after_input = request->after_input;
    if (memcmp(request, &last_request, sizeof(*request)) != 0)
        buf_clear(&picture);
    last_request = *request;
    if ((request->after_input ? grab_when_settled : grab)(request, err) < 0)
        return NULL;
    if (picture.length == 0)
        encode(request);
    return &picture;
}
