/*
 * RFB 3.8 (RFC 6143), with raw pixels. Each request is for one sign and is not incremental, so its answer
 * is one rectangle of a known size. Anything else that the server says starts the conversation again.
 */
#include "confined/keeper/services/display_drawn.h"

#include "confined/keeper/services/rows.h"
#include "lib/base/buf.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

enum {
    RETRY_MS = 10,
    REDIAL_MS = 100,
    EDGE_CONTRAST = 48,
    PIXEL_SIZE = 4,
    GREETING_SIZE =
        12 + 2 + 4 + 24, /* version, security types, their result, and ServerInit up to its name */
    UPDATE_HEAD_SIZE = 4 + 12,
};

struct display_drawn {
    struct mux *guest;
    struct stream *rfb;
    struct buf input;
    bool greeted;
    struct display_drawn_sign signs[DRAWN_SIGNS_MAX];
    size_t count; /* of those not yet seen; the last is in turn */
    struct timer *retry;
    display_drawn_fn *fn;
    void *context;
};

void display_drawn_cancel(struct display_drawn *self)
{
    if (!self)
        return;
    stream_abort(self->rfb);
    buf_clear(&self->input);
    timer_destroy(self->retry);
    free(self);
}

static bool shows(const struct display_drawn_sign *sign, const uint8_t *pixels)
{
    for (int i = 0; i < sign->width * PIXEL_SIZE; i++) {
        bool is_colour = i % PIXEL_SIZE < 3;
        bool is_edge = i >= PIXEL_SIZE && abs(pixels[i] - pixels[i - PIXEL_SIZE]) >= EDGE_CONTRAST;
        if (is_colour && (sign->look == DRAWN_LIT ? pixels[i] > 0 : is_edge))
            return true;
    }
    return false;
}

static void start_again(struct display_drawn *self)
{
    stream_abort(TAKE(self->rfb));
    timer_start(self->retry, REDIAL_MS);
}

static void on_rfb(void *context)
{
    struct display_drawn *self = context;
    const struct display_drawn_sign *sign = &self->signs[self->count - 1];
    stream_drain(self->rfb, &self->input, SIZE_MAX);

    const uint8_t *input = (const uint8_t *)self->input.data;
    size_t have = self->input.length, expected = UPDATE_HEAD_SIZE + (size_t)sign->width * PIXEL_SIZE;
    if (!self->greeted)
        expected = GREETING_SIZE + (have >= GREETING_SIZE ? input[GREETING_SIZE - 1] : 0);
    if (have > expected || stream_ended(self->rfb) || (self->greeted && have > 0 && input[0] != 0)) {
        start_again(self);
        return;
    }
    if (have < expected)
        return;
    bool seen = self->greeted && shows(sign, input + UPDATE_HEAD_SIZE);
    timer_start(self->retry, seen || !self->greeted ? 0 : RETRY_MS);
    self->greeted = true;
    buf_clear(&self->input);
    if (seen && --self->count == 0) {
        struct display_drawn ended = *self;
        display_drawn_cancel(self);
        ended.fn(ended.context);
    }
}

static void dial(struct display_drawn *self)
{
    /* Security None, a shared session, then little-endian 32-bit pixels with the colours in the low bytes. */
    static const char opening[] = "RFB 003.008\n\1\1"
                                  "\0\0\0\0\40\30\0\1\0\377\0\377\0\377\20\10\0\0\0\0";
    self->greeted = false;
    buf_clear(&self->input);
    self->rfb = display_service.dial(self->guest);
    stream_write(self->rfb, opening, sizeof(opening) - 1);
    stream_watch(self->rfb, on_rfb, self);
}

static void ask(void *context)
{
    struct display_drawn *self = context;
    const struct display_drawn_sign *sign = &self->signs[self->count - 1];
    const uint16_t request[] = {htobe16(3 << 8), htobe16(sign->x), htobe16(sign->y), htobe16(sign->width),
                                htobe16(1)};
    if (self->rfb)
        stream_write(self->rfb, request, sizeof(request));
    else
        dial(self);
}

struct display_drawn *display_drawn_await(struct mux *guest, const struct display_drawn_sign *signs,
                                          size_t count, display_drawn_fn *fn, void *context)
{
    assert(count > 0 && count <= DRAWN_SIGNS_MAX);
    struct display_drawn *self = NEW(struct display_drawn);
    *self = (struct display_drawn){
        .guest = guest, .count = count, .retry = timer_new(ask, self), .fn = fn, .context = context};
    memcpy(self->signs, signs, count * sizeof(*signs));
    dial(self);
    return self;
}
