#include "host/server/core/transfer.h"

#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "lib/io/relay.h"

struct download {
    struct exchange *exchange; /* until the response begins */
    struct stream *response;   /* from then on */
    const char *type;
    refuse_fn *refuse;
    struct mux *keeper;
    struct channel *channel; /* NULL once answered */
    struct stream *lane;
    struct timer *stall;
};

/* Breaks off a response that is still open. */
static void download_destroy(void *context)
{
    struct download *self = context;
    channel_cancel(self->channel);
    stream_abort(self->lane);
    stream_abort(self->response);
    mux_destroy(self->keeper);
    timer_destroy(self->stall);
    free(self);
}

static void download_fail(struct download *self, const struct error *err)
{
    if (self->exchange)
        self->refuse(self->exchange, err);
    download_destroy(self);
}

static void on_download_stalled(void *context)
{
    download_fail(context,
                  FAILURE(ERR_TIMEOUT, "the sandbox sent nothing for %d s", TRANSFER_STALL_MS / 1000));
}

/* The status waits for the first byte or the answer, and the end for both the lane's end and the answer. */
static void download_step(void *context)
{
    struct download *self = context;
    bool is_over = !self->channel && stream_ended(self->lane);
    if (is_over && stream_error(self->lane)) {
        download_fail(self, stream_error(self->lane));
        return;
    }
    if (self->exchange && (is_over || stream_peek(self->lane, NULL) > 0)) {
        AUTO_HEAD struct http_head head = reply_head(200, self->type);
        self->response = exchange_begin(TAKE(self->exchange), &head);
        stream_watch(self->response, download_step, self);
    }
    if (!self->response)
        return;
    if (is_over)
        stream_close(TAKE(self->response));
    if (is_over || stream_gone(self->response)) {
        download_destroy(self);
    } else if (stream_move(self->lane, self->response) > 0) {
        timer_start(self->stall, TRANSFER_STALL_MS);
        stream_wake(self->lane);
    }
}

static void on_download_answered(void *context, json_t *result, const struct error *err)
{
    struct download *self = context;
    self->channel = NULL;
    if (err)
        download_fail(self, err);
    else
        stream_wake(self->lane);
}

void transfer_download(struct exchange *exchange, struct mux *keeper, json_t *request, const char *type,
                       refuse_fn *refuse)
{
    struct download *self = NEW(struct download);
    *self = (struct download){.exchange = exchange,
                              .type = type,
                              .refuse = refuse,
                              .keeper = keeper,
                              .channel = channel_open(keeper, request),
                              .stall = timer_after(TRANSFER_STALL_MS, on_download_stalled, self)};
    self->lane = channel_lane(self->channel, LANE_MAIN);
    channel_watch(self->channel, NULL, on_download_answered, self);
    stream_watch(self->lane, download_step, self);
    exchange_watch(exchange, download_destroy, self);
}

static void on_relayed(void *context)
{
    mux_destroy(context);
}

void transfer_forward(struct exchange *exchange, struct mux *keeper, struct stream *lane,
                      void (*edit)(const struct http_head *request, struct http_head *response))
{
    struct stream *ours, *theirs;
    stream_pair(&ours, &theirs);
    relay_start(lane, ours, on_relayed, keeper);
    key_remove(exchange_request(exchange));
    exchange_forward(exchange, theirs, edit);
}

struct upload {
    struct channel *channel;
    struct stream *source, *lane;
    channel_done_fn *done;
    void *context;
    int64_t stall_ms;
};

void upload_cancel(struct upload *self)
{
    if (!self)
        return;
    channel_cancel(self->channel);
    stream_abort(self->lane);
    stream_abort(self->source);
    free(self);
}

static void upload_finish(void *context, json_t *result, const struct error *err)
{
    struct upload *self = context;
    struct upload last = *self;
    upload_cancel(self);
    last.done(last.context, result, err);
}

/* No relay: the lane stays open until the answer, as closing it would tell the guest that we gave up. */
static void upload_step(void *context)
{
    struct upload *self = context;
    if (!self->source)
        return;
    if (stream_move(self->source, self->lane) > 0)
        channel_deadline(self->channel, self->stall_ms);
    if (stream_error(self->source)) {
        upload_finish(self, NULL, FAILURE(ERR_INVALID_ARGUMENT, "the body is damaged, or was cut short"));
    } else if (stream_ended(self->source)) {
        stream_end(self->lane);
        stream_close(TAKE(self->source));
    }
}

struct upload *upload_start(struct mux *keeper, json_t *request, struct stream *source, int64_t stall_ms,
                            channel_done_fn *done, void *context)
{
    struct upload *self = NEW(struct upload);
    struct channel *channel = mux_call(keeper, request, stall_ms, upload_finish, self);
    *self = (struct upload){channel, source, channel_lane(channel, LANE_MAIN), done, context, stall_ms};
    stream_watch(self->source, upload_step, self);
    stream_watch(self->lane, upload_step, self);
    return self;
}
