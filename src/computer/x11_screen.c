#include "computer/x11_screen.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <nettle/base64.h>
#include <sys/param.h>

enum {
    ANSWER_MAX = 64 << 10,
    PICTURE_MAX = 64 << 20,
    ANSWER_MS = 30000,
    EVENT_MS = 50,   /* allowed for each event, beyond that */
    SETTLE_MS = 150, /* X has no event for "all programs have drawn what the last input asked for" */
};

struct x11_screen {
    struct screen screen;
    struct guest_link *guest;
    char *display;
    struct size size;
    struct channel *process;
    struct stream *complaints;
    struct mux *driver;
};

struct x11_operation {
    struct screen_operation operation;
    struct x11_screen *self;
    struct channel *channel;
    struct timer *timer;
    void *context;

    const struct batch *batch;
    screen_performed_fn *performed;

    struct capture_request request;
    screen_captured_fn *captured;
    struct stream *lane;
    struct buf picture;
    bool repeated;
};

static void on_complaint(void *context)
{
    struct x11_screen *self = context;
    const char *data;
    size_t length = stream_peek(self->complaints, &data);
    if (length > 0)
        log_line("the X11 driver: %.*s", (int)length, data);
    stream_consume(self->complaints, length);
}

/* The next driver begins by releasing everything. */
static void end_driver(struct x11_screen *self)
{
    mux_destroy(TAKE(self->driver));
    channel_cancel(TAKE(self->process));
    stream_abort(TAKE(self->complaints));
    self->screen.state = (struct input_state){.pointer = self->screen.state.pointer};
}

static struct mux *driver(struct x11_screen *self);

static void on_driver_lost(void *context, const struct error *why)
{
    struct x11_screen *self = context;
    bool held =
        self->screen.state.buttons || memchr(self->screen.state.keys, true, sizeof(self->screen.state.keys));
    end_driver(self);
    if (held)
        driver(self);
}

static void on_driver_exited(void *context, json_t *result, const struct error *err)
{
    struct x11_screen *self = context;
    self->process = NULL;
    log_line("the X11 driver ended with status %d", (int)json_get_integer(result, "exit_code", -1));
}

static struct mux *driver(struct x11_screen *self)
{
    if (self->driver)
        return self->driver;
    AUTO_FREE char *folder = install_path("libexec/hutch");
    AUTO_FREE char *program = xasprintf("%s/hutch-x11", folder);
    const struct placement *placement = self->guest->placement;
    struct error err;
    if (placement->lend_folder && placement->lend_folder(&self->guest->site, folder, &err) < 0)
        log_line("%s", err.message);
    self->process = channel_open(self->guest->mux,
                                 json_pack("{ss s[o] s{ss} ss}", "op", "exec", "argv", json_bytes(program),
                                           "env", "DISPLAY", self->display, "cwd", "/"));
    channel_watch(self->process, NULL, on_driver_exited, self);
    self->complaints = channel_lane(self->process, LANE_STDERR);
    stream_watch(self->complaints, on_complaint, self);
    self->driver =
        mux_create(channel_lane(self->process, LANE_MAIN),
                   &(struct mux_setup){MUX_CALLER, ANSWER_MAX, .closed = on_driver_lost, .context = self});
    return self->driver;
}

static void cancel(struct screen_operation *base)
{
    struct x11_operation *operation = (struct x11_operation *)base;
    channel_cancel(operation->channel);
    stream_abort(operation->lane);
    timer_destroy(operation->timer);
    buf_clear(&operation->picture);
    free(operation);
}

/* A driver that has stopped answering is replaced, like one that has died. */
static struct error blame_driver(struct x11_screen *self, const struct error *why)
{
    struct error err = *why;
    if (why->code == ERR_TIMEOUT)
        end_driver(self);
    error_prefix(&err, "the X11 driver failed");
    error_hint(&err, "the next call starts a new one");
    return err;
}

static void end_capture(struct x11_operation *operation, json_t *data, const struct error *why)
{
    struct x11_operation last = *operation;
    cancel(&operation->operation);
    struct error err = why ? blame_driver(last.self, why) : (struct error){0};
    last.captured(last.context, data, last.request.frame.size, why ? &err : NULL);
}

static void deliver_picture(struct x11_operation *operation)
{
    size_t length = BASE64_ENCODE_RAW_LENGTH(operation->picture.length);
    AUTO_FREE char *text = xmalloc(length + 1);
    base64_encode_raw(text, operation->picture.length, (const uint8_t *)buf_text(&operation->picture));
    text[length] = '\0';
    struct size size, wanted = operation->request.frame.size;
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "it sent something other than the picture that was asked for");
    bool right = picture_read_size(operation->request.format, text, &size) && size.width == wanted.width &&
                 size.height == wanted.height;
    AUTO_JSON json_t *data = right ? json_stringn_nocheck(text, length) : NULL;
    end_capture(operation, data, right ? NULL : &err);
}

static void ask_for_picture(struct x11_operation *operation);

static void on_picture_data(void *context)
{
    struct x11_operation *operation = context;
    const char *data;
    size_t length = stream_peek(operation->lane, &data);
    buf_append(&operation->picture, data, length);
    stream_consume(operation->lane, length);
    struct error err;
    if (operation->picture.length > PICTURE_MAX) {
        fail(&err, ERR_TOO_LARGE, "the picture is over %d MiB", PICTURE_MAX >> 20);
        end_capture(operation, NULL, &err);
    } else if (stream_error(operation->lane) && !operation->repeated) {
        operation->repeated = true; /* unlike input, a capture can be repeated with the next driver */
        stream_abort(TAKE(operation->lane));
        buf_clear(&operation->picture);
        ask_for_picture(operation);
    } else if (stream_error(operation->lane)) {
        err = *stream_error(operation->lane);
        end_capture(operation, NULL, &err);
    } else if (stream_ended(operation->lane)) {
        deliver_picture(operation);
    }
}

static void ask_for_picture(struct x11_operation *operation)
{
    const struct capture_request *request = &operation->request;
    const struct frame *frame = &request->frame;
    operation->lane =
        mux_dial(driver(operation->self),
                 json_pack("{ss si si si si si si ss si}", "op", "capture", "x", frame->origin.x, "y",
                           frame->origin.y, "area_width", frame->area.width, "area_height",
                           frame->area.height, "width", frame->size.width, "height", frame->size.height,
                           "format", picture_format_name(request->format), "quality", request->quality));
    stream_watch(operation->lane, on_picture_data, operation);
    timer_start(operation->timer, ANSWER_MS);
}

static void on_capture_timer(void *context)
{
    struct x11_operation *operation = context;
    struct error err;
    fail(&err, ERR_TIMEOUT, "it sent no picture within %d s", ANSWER_MS / 1000);
    if (operation->lane)
        end_capture(operation, NULL, &err);
    else
        ask_for_picture(operation);
}

static struct screen_operation *capture(struct screen *screen, const struct capture_request *request,
                                        screen_captured_fn *done, void *context)
{
    struct x11_operation *operation = NEW(struct x11_operation);
    *operation = (struct x11_operation){.operation = {cancel},
                                        .self = (struct x11_screen *)screen,
                                        .request = *request,
                                        .timer = timer_new(on_capture_timer, operation),
                                        .captured = done,
                                        .context = context};
    timer_start(operation->timer, request->after_input ? SETTLE_MS : 0);
    return &operation->operation;
}

static void write_notches(struct buf *out, int pixels, int backward_button)
{
    int button = backward_button + (pixels > 0), notches = (abs(pixels) + NOTCH_PIXELS / 2) / NOTCH_PIXELS;
    for (int i = 0; pixels != 0 && i < MAX(notches, 1); i++)
        buf_printf(out, "b%d,1b%d,0", button, button);
}

/* Returns the request, and how long it may take. */
static json_t *input_request(const struct batch *batch, int64_t *milliseconds)
{
    static const int x_buttons[] = {
        [BUTTON_LEFT] = 1, [BUTTON_MIDDLE] = 2, [BUTTON_RIGHT] = 3, [BUTTON_BACK] = 8, [BUTTON_FORWARD] = 9};
    AUTO_BUF struct buf out = {0};
    *milliseconds = ANSWER_MS + (int64_t)batch->count * EVENT_MS;
    for (size_t i = 0; i < batch->count; i++) {
        const struct input_event *event = &batch->events[i];
        switch (event->kind) {
        case INPUT_MOVE:
            buf_printf(&out, "m%d,%d", event->to.x, event->to.y);
            break;
        case INPUT_BUTTON:
            if (event->down && event->clicks > 1) /* Chromium takes two presses of one millisecond for one */
                buf_append_text(&out, "p3,0");
            buf_printf(&out, "b%d,%d", x_buttons[event->button], event->down);
            break;
        case INPUT_WHEEL:
            write_notches(&out, event->delta.y, 4);
            write_notches(&out, event->delta.x, 6);
            break;
        case INPUT_KEY:
            buf_printf(&out, "k%u,%d", event->key->keysym, event->down);
            break;
        case INPUT_TEXT:
            buf_printf(&out, "t%u,0", event->character);
            break;
        case INPUT_PAUSE:
            buf_printf(&out, "p%d,0", event->milliseconds);
            *milliseconds += event->milliseconds;
        }
    }
    return json_pack("{ss ss}", "op", "input", "events", buf_text(&out));
}

static void note_events(struct screen *screen, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        input_apply(&screen->state, &batch->events[i]);
}

static int coordinate(const json_t *result, const char *key, int size)
{
    return (int)MAX(0, MIN(json_get_integer(result, key, 0), size - 1));
}

static void on_performed(void *context, json_t *result, const struct error *why)
{
    AUTO_FREE struct x11_operation *operation = context;
    struct x11_screen *self = operation->self;
    if (why) {
        struct error err = blame_driver(self, why);
        operation->performed(operation->context, &err);
        return;
    }
    note_events(&self->screen, operation->batch);
    self->screen.state.pointer =
        (struct point){coordinate(result, "x", self->size.width), coordinate(result, "y", self->size.height)};
    operation->performed(operation->context, NULL);
}

static struct screen_operation *perform(struct screen *screen, const struct batch *batch,
                                        screen_performed_fn *done, void *context)
{
    struct x11_operation *operation = NEW(struct x11_operation);
    *operation = (struct x11_operation){.operation = {cancel},
                                        .self = (struct x11_screen *)screen,
                                        .batch = batch,
                                        .performed = done,
                                        .context = context};
    int64_t milliseconds;
    json_t *request = input_request(batch, &milliseconds);
    operation->channel = mux_call(driver(operation->self), request, milliseconds, on_performed, operation);
    return &operation->operation;
}

static void release(struct screen *screen, const struct batch *releases)
{
    int64_t milliseconds;
    json_t *request = input_request(releases, &milliseconds);
    mux_call(driver((struct x11_screen *)screen), request, milliseconds, NULL, NULL);
    note_events(screen, releases);
}

static struct size size_of(const struct screen *screen)
{
    return ((const struct x11_screen *)screen)->size;
}

static void destroy(struct screen *screen)
{
    struct x11_screen *self = (struct x11_screen *)screen;
    end_driver(self);
    free(self->display);
    free(self);
}

struct screen *x11_screen_create(struct guest_link *guest, const char *display, struct size size)
{
    static const struct screen_driver functions = {size_of, capture, perform, release, destroy};
    struct x11_screen *self = NEW(struct x11_screen);
    *self = (struct x11_screen){
        .screen = {&functions}, .guest = guest, .display = xstrdup(display), .size = size};
    driver(self);
    return &self->screen;
}
