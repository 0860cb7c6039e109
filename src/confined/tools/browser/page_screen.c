/*
 * Input through CDP. Chromium answers an event once the page has handled it. Events are sent ahead of
 * those answers only along one path: keys, text and the mouse each reach the renderer their own way, and
 * could overtake one another. A batch stays with the tab that it began in.
 *
 * HTML drag and drop needs no call of its own: when a press that came over CDP starts a drag, Chromium
 * turns the later moves and the release into drag events.
 */
#include "confined/tools/browser/page_screen.h"

#include "lib/base/text.h"

#include <stdio.h>

enum {
    ANSWER_MS = 30000,
    FRAME_MS = 1000,
    IN_FLIGHT_MAX = 32, /* which is also how many events may still arrive after a cancellation */
};

struct page_screen {
    struct screen screen;
    struct page *page;
    char session[CDP_ID_SIZE]; /* of the last batch */
    int drag_moves;            /* moves since the last press, with a button held */
    /* A page ignores input until its drag has ended, so `releases` and `waiting` wait for that. */
    struct cdp_call *cancelling;
    size_t cancel_step;
    char drag_session[CDP_ID_SIZE];
    json_t *last_move;
    json_t *releases; /* each is [method, params] */
    struct performance *waiting;
};

enum path {
    PATH_ALONE, /* nothing else may be in flight */
    PATH_KEYS,
    PATH_MOUSE,
};

struct flight {
    struct performance *performance;
    struct cdp_call *call; /* NULL if the slot is free */
    bool may_fail;
};

struct performance {
    struct page_screen *screen;
    const struct batch *batch;
    size_t next;
    struct timer *timer;
    struct flight flights[IN_FLIGHT_MAX];
    size_t in_flight;
    enum path path;   /* of what is in flight */
    bool needs_frame; /* before anything else is done */
    bool hovered;     /* over the place where the next event drops */
    struct steps *steps;
};

static void advance(void *context);

static void destroy_performance(void *pending)
{
    struct performance *performance = pending;
    FOR_EACH(flight, performance->flights)
        cdp_cancel(flight->call);
    if (performance->screen->waiting == performance)
        performance->screen->waiting = NULL;
    timer_destroy(performance->timer);
    free(performance);
}

static void finish(struct performance *performance, const struct error *err)
{
    steps_resume(performance->steps, NULL, err);
    destroy_performance(performance);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct flight *flight = context;
    struct performance *performance = flight->performance;
    flight->call = NULL;
    performance->in_flight--;
    /* An event may well close its own tab. */
    if (err && err->code != ERR_NOT_FOUND && !flight->may_fail)
        finish(performance, err);
    else
        advance(performance);
}

static struct flight *call(struct performance *performance, const char *method, json_t *params,
                           int milliseconds)
{
    struct flight *flight = performance->flights;
    while (flight->call)
        flight++;
    *flight = (struct flight){performance,
                              cdp_call(page_cdp(performance->screen->page), performance->screen->session,
                                       method, params, milliseconds, on_answer, flight)};
    performance->in_flight++;
    return flight;
}

/* Notes a key or mouse event as done, and gives the call that does it. */
static json_t *translate(struct page_screen *screen, const struct input_event *event, const char **method)
{
    struct input_state *state = &screen->screen.state;
    bool repeated = event->down && input_holds(state, event);
    input_apply(state, event);
    if (event->kind == INPUT_BUTTON)
        screen->drag_moves = 0;
    else if (event->kind == INPUT_MOVE && state->buttons)
        screen->drag_moves++;
    *method = event->kind == INPUT_KEY ? "Input.dispatchKeyEvent" : "Input.dispatchMouseEvent";
    return event->kind == INPUT_KEY ? key_event_params(event, state, repeated)
                                    : mouse_event_params(event, state);
}

static void send_event(struct performance *performance, const struct input_event *event)
{
    const char *method;
    json_t *params = translate(performance->screen, event, &method);
    call(performance, method, params, ANSWER_MS);
    /* The compositor scrolls after the answer. */
    performance->needs_frame = event->kind == INPUT_WHEEL;
}

static void send_text(struct performance *performance)
{
    const struct batch *batch = performance->batch;
    AUTO_BUF struct buf text = {0};
    while (performance->next < batch->count && batch->events[performance->next].kind == INPUT_TEXT)
        utf8_append(&text, batch->events[performance->next++].character);
    call(performance, "Input.insertText", json_pack("{ss%}", "text", text.data, text.length), ANSWER_MS);
}

static int await_frame(struct performance *performance, struct error *err)
{
    json_t *script = page_script("next_frame", err);
    if (!script)
        return -1;
    json_t *params = json_pack("{so sb}", "expression", script, "awaitPromise", true);
    /* The page may navigate, or draw nothing. */
    call(performance, "Runtime.evaluate", params, FRAME_MS)->may_fail = true;
    performance->needs_frame = false;
    return 0;
}

static bool is_drop(const struct page_screen *screen, const struct input_event *event)
{
    return event->kind == INPUT_BUTTON && !event->down && screen->drag_moves > 0;
}

static enum path path_of(const struct page_screen *screen, const struct input_event *event)
{
    switch (event->kind) {
    case INPUT_KEY: /* Tab and Enter may move the focus to another renderer */
        return event->down && (streq(event->key->value, "Tab") || streq(event->key->value, "Enter"))
                   ? PATH_ALONE
                   : PATH_KEYS;
    case INPUT_MOVE: /* the moves of a drag would be merged into one */
        return screen->screen.state.buttons ? PATH_ALONE : PATH_MOUSE;
    case INPUT_BUTTON:
        return is_drop(screen, event) ? PATH_ALONE : PATH_MOUSE;
    default:
        return PATH_ALONE;
    }
}

static void send_next(struct performance *performance, const struct input_event *event)
{
    if (event->kind == INPUT_TEXT) {
        send_text(performance);
    } else if (is_drop(performance->screen, event) && !performance->hovered) {
        /* An element accepts a drop when a drag moves over it, which the move that enters it is not. */
        send_event(performance,
                   &(struct input_event){INPUT_MOVE, .to = performance->screen->screen.state.pointer});
        performance->hovered = true;
    } else {
        send_event(performance, event);
        performance->hovered = false;
        performance->next++;
    }
}

static int check_tab(const struct page_screen *screen, struct error *err)
{
    const struct tab *tab = page_find_session(screen->page, screen->session);
    if (tab && !tab->crashed)
        return 0;
    if (tab) {
        page_crash_error(err);
        return -1;
    }
    if (*screen->session)
        return fail(err, ERR_UNAVAILABLE, "the tab closed before all the input was sent");
    fail(err, ERR_UNAVAILABLE, "no tab is open");
    return error_hint(err, "open one with browser_tabs");
}

/* Sends all that may be sent now. Returns 1 if the batch is over, and 0 if it is waiting. */
static int send_ready(struct performance *performance, struct error *err)
{
    struct page_screen *screen = performance->screen;
    for (;;) {
        bool idle = performance->in_flight == 0;
        if (performance->needs_frame && idle)
            return await_frame(performance, err);
        if (performance->next == performance->batch->count)
            return idle;
        const struct input_event *event = &performance->batch->events[performance->next];
        enum path path = path_of(screen, event);
        if (!idle &&
            (path == PATH_ALONE || path != performance->path || performance->in_flight == IN_FLIGHT_MAX))
            return 0;
        if (event->kind == INPUT_PAUSE) {
            performance->next++;
            timer_start(performance->timer, event->milliseconds);
            return 0;
        }
        bool is_release = input_is_release(event), can_send = check_tab(screen, err) == 0;
        if (!can_send && !(is_release && *screen->session))
            return -1;
        if (can_send && (!is_release || input_holds(&screen->screen.state, event))) {
            performance->path = path;
            send_next(performance, event);
        } else {
            input_apply(&screen->screen.state, event);
            performance->next++;
        }
    }
}

static void advance(void *context)
{
    struct error err;
    int status = send_ready(context, &err);
    if (status != 0)
        finish(context, status < 0 ? &err : NULL);
}

static void perform(struct screen *base, const struct batch *batch, struct steps *steps,
                    channel_done_fn *next)
{
    struct page_screen *screen = (struct page_screen *)base;
    const struct tab *tab = page_active_tab(screen->page);
    snprintf(screen->session, sizeof(screen->session), "%s", tab ? tab->session : "");
    struct performance *performance = NEW(struct performance);
    *performance =
        (struct performance){screen, batch, .timer = timer_new(advance, performance), .steps = steps};
    if (screen->cancelling && streq(screen->session, screen->drag_session))
        screen->waiting = performance;
    else
        timer_start(performance->timer, 0);
    steps_await(steps, destroy_performance, performance, next);
}

static void send_releases(struct page_screen *screen)
{
    size_t index;
    const json_t *row;
    json_array_foreach(screen->releases, index, row)
        cdp_send(page_cdp(screen->page), screen->drag_session, json_string_value(json_array_get(row, 0)),
                 json_incref(json_array_get(row, 1)));
    json_array_clear(screen->releases);
}

/*
 * Chromium crashes if a drag is cancelled before the page has answered the drag's first event, which no call
 * of ours waits for. So a round trip first brings the news of any drag that the last move started, and the
 * same move again is answered only after that drag's earlier events.
 */
static void cancel_drag(void *context, json_t *result, const struct error *err)
{
    static const char *const steps[] = {"Input.dispatchMouseEvent", "Runtime.getIsolateId",
                                        "Input.dispatchMouseEvent", "Input.cancelDragging"};
    struct page_screen *screen = context;
    screen->cancelling = NULL;
    if (!err && screen->cancel_step < COUNT(steps)) {
        const char *method = steps[screen->cancel_step++];
        json_t *params = streq(method, steps[0]) ? json_incref(screen->last_move) : NULL;
        screen->cancelling = cdp_call(page_cdp(screen->page), screen->drag_session, method, params, ANSWER_MS,
                                      cancel_drag, screen);
        return;
    }
    send_releases(screen);
    if (screen->waiting)
        timer_start(TAKE(screen->waiting)->timer, 0);
}

static void begin_cancelling(struct page_screen *screen)
{
    json_decref(screen->last_move);
    screen->last_move = mouse_event_params(&(struct input_event){INPUT_MOVE}, &screen->screen.state);
    memcpy(screen->drag_session, screen->session, sizeof(screen->session));
    screen->cancel_step = 0;
    cancel_drag(screen, NULL, NULL);
}

static void release(struct screen *base, const struct batch *releases)
{
    struct page_screen *screen = (struct page_screen *)base;
    for (size_t i = 0; i < releases->count; i++) {
        const struct input_event *event = &releases->events[i];
        if (!input_holds(&base->state, event))
            continue;
        if (is_drop(screen, event) && !screen->cancelling)
            begin_cancelling(screen);
        const char *method;
        json_t *params = translate(screen, event, &method);
        if (screen->cancelling && streq(screen->session, screen->drag_session))
            json_array_append_new(screen->releases, json_pack("[so]", method, params));
        else
            cdp_send(page_cdp(screen->page), screen->session, method, params);
    }
}

static struct size size(const struct screen *screen)
{
    return page_size(((const struct page_screen *)screen)->page);
}

static void capture(struct screen *screen, const struct capture_request *request, struct steps *steps,
                    channel_done_fn *next)
{
    page_capture(((struct page_screen *)screen)->page, request, steps, next);
}

static void destroy(struct screen *base)
{
    struct page_screen *screen = (struct page_screen *)base;
    cdp_cancel(screen->cancelling);
    json_decref(screen->last_move);
    json_decref(screen->releases);
    free(screen);
}

struct screen *page_screen_create(struct page *page)
{
    static const struct screen_driver driver = {size, capture, perform, release, destroy};
    struct page_screen *screen = NEW(struct page_screen);
    *screen = (struct page_screen){.screen.driver = &driver, .page = page, .releases = json_array()};
    return &screen->screen;
}
