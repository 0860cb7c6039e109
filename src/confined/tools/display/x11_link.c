#include "confined/tools/display/x11_link.h"

#include "confined/link/own_program.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <sys/queue.h>

#define PROGRAM "hutch-x11"

enum {
    ANSWER_MS = 60000,
    COMPLAINT_MAX = 600,
};

struct x11_call {
    TAILQ_ENTRY(x11_call) entry;
    struct x11_link *link;
    struct x11_request request;
    size_t body_max;
    bool sent;
    x11_answer_fn *done;
    void *context;
};

struct x11_link {
    const struct guest_link *guest;
    const char *display;
    x11_lost_fn *lost;
    void *context;
    TAILQ_HEAD(, x11_call) calls; /* only the first can have been sent */
    struct timer *turn, *deadline;

    struct channel *channel;          /* the upload, then the driver; NULL if there is neither */
    struct stream *lanes[LANE_COUNT]; /* NULL until the driver runs */
    struct buf input, complaint;
    bool used;            /* this driver has been sent a request */
    bool clear_clipboard; /* is still to be done */
    bool needs_reset;     /* the last one had been, so another must undo what it left */
};

static void stop_driver(struct x11_link *link)
{
    channel_cancel(TAKE(link->channel));
    FOR_EACH(lane, link->lanes)
        stream_abort(TAKE(*lane));
    buf_clear(&link->input);
    buf_clear(&link->complaint);
    timer_stop(link->deadline);
}

static void finish_first(struct x11_link *link, const struct x11_answer *answer, const char *body,
                         const struct error *err)
{
    AUTO_FREE struct x11_call *call = TAILQ_FIRST(&link->calls);
    TAILQ_REMOVE(&link->calls, call, entry);
    timer_start(link->turn, 0);
    if (call->done)
        call->done(call->context, answer, body, err);
}

/* Each loss costs a waiting call, or follows a served one, so a driver that keeps dying cannot spin us. */
static void lose_driver(struct x11_link *link, const char *reason)
{
    struct error why;
    fail(&why, ERR_COMPUTER_FAILED, "the X11 driver %s%s%s", reason, link->complaint.length ? ": " : "",
         buf_text(&link->complaint));
    error_hint(&why, "it starts again by itself; take a screenshot to see how far the call got");
    log_line("%s", why.message);
    stop_driver(link);
    link->needs_reset = link->used;
    link->used = false;
    timer_start(link->turn, 0);
    link->lost(link->context, &why);
    const struct x11_call *first = TAILQ_FIRST(&link->calls);
    if (first && (first->sent || !link->needs_reset))
        finish_first(link, NULL, NULL, &why);
}

static bool is_believable(const struct x11_answer *answer, const struct x11_call *call)
{
    return answer->length <= (answer->failed ? X11_MESSAGE_MAX : call->body_max) &&
           answer->screen_width <= X11_SIDE_MAX && answer->screen_height <= X11_SIDE_MAX &&
           answer->pointer_x >= 0 && answer->pointer_x < answer->screen_width && answer->pointer_y >= 0 &&
           answer->pointer_y < answer->screen_height;
}

static void on_complaint(void *context)
{
    struct x11_link *link = context;
    stream_drain(link->lanes[LANE_STDERR], &link->complaint, COMPLAINT_MAX);
}

static void on_output(void *context)
{
    struct x11_link *link = context;
    stream_drain(link->lanes[LANE_MAIN], &link->input, SIZE_MAX);
    struct x11_answer answer;
    if (link->input.length < sizeof(answer))
        return;
    memcpy(&answer, link->input.data, sizeof(answer));
    const struct x11_call *call = TAILQ_FIRST(&link->calls);
    size_t length = link->input.length - sizeof(answer);
    if (!call || !call->sent || !is_believable(&answer, call) || length > answer.length) {
        lose_driver(link, "broke the protocol");
    } else if (length == answer.length) {
        AUTO_BUF struct buf whole = link->input;
        const char *body = whole.data + sizeof(answer);
        struct error err;
        link->input = (struct buf){0};
        link->clear_clipboard &= !call->request.clear_clipboard;
        timer_stop(link->deadline);
        if (answer.failed)
            fail(&err, ERR_UNAVAILABLE, "%s", body);
        finish_first(link, &answer, body, answer.failed ? &err : NULL);
    }
}

static void on_exited(void *context, json_t *result, const struct error *err)
{
    struct x11_link *link = context;
    link->channel = NULL;
    on_complaint(link);
    AUTO_FREE char *reason =
        err ? xasprintf("was lost: %s", err->message)
            : xasprintf("ended with status %d", (int)json_get_integer(result, "exit_code", -1));
    lose_driver(link, reason);
}

static void on_uploaded(void *context, json_t *result, const struct error *err)
{
    struct x11_link *link = context;
    link->channel = NULL;
    if (err) {
        AUTO_FREE char *reason = xasprintf("cannot be brought into the sandbox: %s", err->message);
        lose_driver(link, reason);
        return;
    }
    json_t *request = own_program_request(PROGRAM, NULL);
    json_object_set_new(request, "env", json_pack("{ss}", "DISPLAY", link->display));
    link->channel = channel_open(link->guest->mux, request);
    channel_watch(link->channel, NULL, on_exited, link);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        link->lanes[lane] = channel_lane(link->channel, lane);
        stream_watch(link->lanes[lane], lane == LANE_MAIN ? on_output : on_complaint, link);
    }
    timer_start(link->turn, 0);
}

/* Anew for each start, as the workload can delete or replace the copy. */
static void upload(struct x11_link *link)
{
    struct error err;
    link->needs_reset = false;
    link->channel = own_program_send(link->guest, PROGRAM, on_uploaded, link, &err);
    if (!link->channel)
        on_uploaded(link, NULL, &err);
}

static void take_turn(void *context)
{
    struct x11_link *link = context;
    struct x11_call *call = TAILQ_FIRST(&link->calls);
    if (!link->channel && (call || link->needs_reset)) {
        upload(link);
    } else if (link->lanes[LANE_MAIN] && call && !call->sent) {
        call->sent = link->used = true;
        call->request.clear_clipboard |= link->clear_clipboard;
        stream_write(link->lanes[LANE_MAIN], &call->request, sizeof(call->request));
        timer_start(link->deadline, ANSWER_MS);
    }
}

static void on_deadline(void *context)
{
    lose_driver(context, "did not answer in time");
}

struct x11_link *x11_link_create(const struct guest_link *guest, const char *display, x11_lost_fn *lost,
                                 void *context)
{
    struct x11_link *link = NEW(struct x11_link);
    *link = (struct x11_link){.guest = guest,
                              .display = display,
                              .lost = lost,
                              .context = context,
                              .turn = timer_new(take_turn, link),
                              .deadline = timer_new(on_deadline, link)};
    TAILQ_INIT(&link->calls);
    return link;
}

void x11_link_destroy(struct x11_link *link)
{
    stop_driver(link);
    for (struct x11_call *call = TAILQ_FIRST(&link->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, entry);
        free(call);
    }
    timer_destroy(link->turn);
    timer_destroy(link->deadline);
    free(link);
}

struct x11_call *x11_call(struct x11_link *link, const struct x11_request *request, size_t body_max,
                          x11_answer_fn *done, void *context)
{
    struct x11_call *call = NEW(struct x11_call);
    *call = (struct x11_call){
        .link = link, .request = *request, .body_max = body_max, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&link->calls, call, entry);
    timer_start(link->turn, 0);
    return call;
}

void x11_link_clear_clipboard(struct x11_link *link, x11_answer_fn *done, void *context)
{
    link->clear_clipboard = true;
    x11_call(link, &(struct x11_request){X11_INPUT, .clear_clipboard = true}, 0, done, context);
}

void x11_cancel(struct x11_call *call)
{
    if (call && call->sent) {
        call->done = NULL;
    } else if (call) {
        TAILQ_REMOVE(&call->link->calls, call, entry);
        free(call);
    }
}
