/*
 * A batch goes to the driver in short pieces, and its pauses are kept here. So it can be cut short at any
 * time, and a capture gets its turn in between.
 */
#include "confined/tools/display/x11_screen.h"

#include "lib/base/base64.h"

#include <sys/param.h>

enum {
    PICTURE_MAX = 45 << 20, /* as base64, it must fit in an answer to a client */
    PICTURE_OVERHEAD = 65536,
    WHEEL_UP = 4,
    WHEEL_DOWN,
    WHEEL_LEFT,
    WHEEL_RIGHT,
};

static const uint8_t button_numbers[BUTTON_COUNT] = {
    [BUTTON_LEFT] = 1, [BUTTON_MIDDLE] = 2, [BUTTON_RIGHT] = 3, [BUTTON_BACK] = 8, [BUTTON_FORWARD] = 9};

struct x11_screen {
    struct screen screen;
    struct x11_link *link;
    struct size size;
    struct performance *performance; /* the one that is running, or NULL */
};

struct performance {
    struct x11_screen *screen;
    const struct batch *batch;
    size_t next;
    int notches; /* of the next event, already sent */
    struct x11_call *call;
    struct timer *pause;
    struct steps *steps;
};

struct capture {
    struct x11_screen *screen;
    struct capture_request request;
    struct x11_call *call;
    struct steps *steps;
};

static void take_note(struct x11_screen *screen, const struct x11_answer *answer)
{
    screen->size = (struct size){answer->screen_width, answer->screen_height};
    screen->screen.state.pointer = (struct point){answer->pointer_x, answer->pointer_y};
}

static void cancel_capture(void *pending)
{
    x11_cancel(((struct capture *)pending)->call);
    free(pending);
}

static void on_captured(void *context, const struct x11_answer *answer, const char *body,
                        const struct error *err)
{
    AUTO_FREE struct capture *capture = context;
    if (answer)
        take_note(capture->screen, answer);
    if (err || !answer) {
        steps_resume(capture->steps, NULL, err);
        return;
    }
    AUTO_BUF struct buf base64 = {0};
    base64_append_encoded(&base64, body, answer->length);
    struct size size, wanted = capture->request.area.size;
    if (picture_read_size(capture->request.format, buf_text(&base64), &size) && size.width == wanted.width &&
        size.height == wanted.height) {
        AUTO_JSON json_t *result =
            capture_result(&capture->request, json_stringn_nocheck(base64.data, base64.length), size);
        steps_resume(capture->steps, result, NULL);
    } else {
        steps_resume(capture->steps, NULL,
                     FAILURE(ERR_COMPUTER_FAILED, "the X11 driver sent a damaged picture"));
    }
}

static void start_capture(struct screen *base, const struct capture_request *wanted, struct steps *steps,
                          channel_done_fn *next)
{
    struct x11_screen *screen = (struct x11_screen *)base;
    const struct screen_area *area = &wanted->area;
    struct x11_request request = {
        X11_CAPTURE,
        .capture = {area->origin.x, area->origin.y, area->extent.width, area->extent.height, area->size.width,
                    area->size.height, wanted->format == PICTURE_JPEG ? wanted->quality : 0,
                    wanted->after_input},
    };
    size_t most = MIN((size_t)area->size.width * area->size.height * 4 + PICTURE_OVERHEAD, PICTURE_MAX);
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){screen, *wanted, x11_call(screen->link, &request, most, on_captured, capture),
                                steps};
    steps_await(steps, cancel_capture, capture, next);
}

static struct x11_event translate(const struct input_event *event)
{
    switch (event->kind) {
    case INPUT_MOVE:
        return (struct x11_event){X11_MOVE, .x = event->to.x, .y = event->to.y};
    case INPUT_BUTTON:
        return (struct x11_event){X11_BUTTON, event->down, event->clicks,
                                  .code = button_numbers[event->button]};
    case INPUT_KEY:
        return (struct x11_event){X11_KEY, event->down, .code = event->key->keysym,
                                  .shifted = event->key->shifted ? *event->key->shifted : 0};
    default:
        return (struct x11_event){X11_TEXT, .code = event->character};
    }
}

/* X11's wheel turns by whole notches, and any distance is at least one. */
static int notches_in(int pixels)
{
    return pixels ? MAX(1, (abs(pixels) + NOTCH_PIXELS / 2) / NOTCH_PIXELS) : 0;
}

/* Adds the next notch, and returns true if it was the last. */
static bool add_notch(struct performance *performance, struct point delta, struct x11_request *request)
{
    int vertical = notches_in(delta.y);
    uint32_t button = performance->notches < vertical ? (delta.y < 0 ? WHEEL_UP : WHEEL_DOWN)
                                                      : (delta.x < 0 ? WHEEL_LEFT : WHEEL_RIGHT);
    request->events[request->count++] = (struct x11_event){X11_BUTTON, true, .code = button};
    request->events[request->count++] = (struct x11_event){X11_BUTTON, false, .code = button};
    if (++performance->notches < vertical + notches_in(delta.x))
        return false;
    performance->notches = 0;
    return true;
}

static void fill(struct performance *performance, struct x11_request *request)
{
    struct input_state *state = &performance->screen->screen.state;
    while (performance->next < performance->batch->count && request->count + 2 <= X11_EVENTS_MAX) {
        const struct input_event *event = &performance->batch->events[performance->next];
        if (event->kind == INPUT_PAUSE)
            return;
        if (event->kind == INPUT_WHEEL) {
            performance->next += add_notch(performance, event->delta, request);
            continue;
        }
        /* A piece does not end on a press: the server would repeat the key if the next piece came late. */
        if (event->kind == INPUT_KEY && event->down && request->count + CHORD_MAX > X11_EVENTS_MAX &&
            !event[-1].down)
            return;
        if (!input_is_release(event) || input_holds(state, event))
            request->events[request->count++] = translate(event);
        input_apply(state, event);
        performance->next++;
    }
}

static void destroy_performance(void *pending)
{
    struct performance *performance = pending;
    if (performance->screen->performance == performance)
        performance->screen->performance = NULL;
    x11_cancel(performance->call);
    timer_destroy(performance->pause);
    free(performance);
}

static void finish(struct performance *performance, const struct error *err)
{
    struct steps *steps = performance->steps;
    destroy_performance(performance);
    steps_resume(steps, NULL, err);
}

static void send_piece(void *context);

static void on_piece_done(void *context, const struct x11_answer *answer, const char *body,
                          const struct error *err)
{
    struct performance *performance = context;
    const struct batch *batch = performance->batch;
    performance->call = NULL;
    if (answer)
        take_note(performance->screen, answer);
    if (err || performance->next == batch->count)
        finish(performance, err);
    else if (batch->events[performance->next].kind == INPUT_PAUSE)
        timer_start(performance->pause, batch->events[performance->next++].milliseconds);
    else
        send_piece(performance);
}

/* Even an empty piece is sent, for its answer has the pointer's real position. */
static void send_piece(void *context)
{
    struct performance *performance = context;
    struct x11_request request = {X11_INPUT};
    fill(performance, &request);
    performance->call = x11_call(performance->screen->link, &request, 0, on_piece_done, performance);
}

static void perform(struct screen *base, const struct batch *batch, struct steps *steps,
                    channel_done_fn *next)
{
    struct x11_screen *screen = (struct x11_screen *)base;
    struct performance *performance = screen->performance = NEW(struct performance);
    *performance =
        (struct performance){screen, batch, .pause = timer_new(send_piece, performance), .steps = steps};
    send_piece(performance);
    steps_await(steps, destroy_performance, performance, next);
}

/* Whatever `state` says: it runs ahead of the driver, and a cancelled piece may have had the release. */
static void release(struct screen *base, const struct batch *releases)
{
    struct x11_screen *screen = (struct x11_screen *)base;
    for (size_t next = 0; next < releases->count;) {
        struct x11_request request = {X11_INPUT};
        for (; next < releases->count && request.count < X11_EVENTS_MAX; next++) {
            input_apply(&base->state, &releases->events[next]);
            request.events[request.count++] = translate(&releases->events[next]);
        }
        x11_call(screen->link, &request, 0, NULL, NULL);
    }
}

struct x11_link *x11_screen_link(struct screen *screen)
{
    return ((struct x11_screen *)screen)->link;
}

static void on_driver_lost(void *context, const struct error *why)
{
    struct x11_screen *screen = context;
    screen->screen.state = (struct input_state){.pointer = screen->screen.state.pointer};
    if (screen->performance)
        finish(screen->performance, why);
}

static struct size get_size(const struct screen *screen)
{
    return ((const struct x11_screen *)screen)->size;
}

static void destroy(struct screen *screen)
{
    x11_link_destroy(((struct x11_screen *)screen)->link);
    free(screen);
}

struct screen *x11_screen_create(const struct guest_link *guest, const char *display, struct size size)
{
    static const struct screen_driver driver = {get_size, start_capture, perform, release, destroy};
    struct x11_screen *screen = NEW(struct x11_screen);
    *screen = (struct x11_screen){.screen.driver = &driver,
                                  .link = x11_link_create(guest, display, on_driver_lost, screen),
                                  .size = size};
    return &screen->screen;
}
