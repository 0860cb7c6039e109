#include "lib/io/relay.h"

struct relay {
    struct stream *ends[2];
    loop_fn *done;
    void *context;
    relay_filter_fn *filter;
    void *filter_context;
    struct timer *pause;
    bool refused; /* by the filter */
};

size_t stream_move(struct stream *from, struct stream *to)
{
    const char *data;
    size_t length = stream_peek(from, &data);
    if (stream_room(to) == 0 || stream_gone(to))
        return 0;
    /* Input is bounded too, so all of it may go: one large write beats two small ones. */
    stream_write(to, data, length);
    stream_consume(from, length);
    return length;
}

static void move_filtered(struct relay *relay, struct stream *from, struct stream *to)
{
    const char *data;
    size_t length = stream_peek(from, &data);
    if (relay->refused || stream_gone(to) || (length > 0 && stream_room(to) == 0))
        return;
    AUTO_BUF struct buf out = {0};
    bool last = stream_ending(from) && !stream_error(from);
    relay->refused = !relay->filter(relay->filter_context, data, length, last, &out);
    stream_write(to, out.data, out.length);
    stream_consume(from, length);
    if (length > 0)
        timer_start(relay->pause, FILTER_PAUSE_MS);
}

/* Input that waits for a slow reader is no pause. */
static void on_pause(void *context)
{
    struct relay *relay = context;
    AUTO_BUF struct buf out = {0};
    if (!relay->refused && stream_peek(relay->ends[1], NULL) == 0 &&
        relay->filter(relay->filter_context, NULL, 0, false, &out))
        stream_write(relay->ends[0], out.data, out.length);
}

static void on_change(void *context)
{
    struct relay *relay = context;
    bool finished[2], broken[2];
    for (int i = 0; i < 2; i++) {
        struct stream *from = relay->ends[i], *to = relay->ends[!i];
        bool filtered = i == 1 && relay->filter;
        if (filtered)
            move_filtered(relay, from, to);
        else
            stream_move(from, to);
        broken[i] = (stream_ended(from) && stream_error(from)) || (filtered && relay->refused);
        if (stream_ended(from) && !broken[i]) {
            stream_set_closure(to, stream_closure(from));
            stream_end(to);
        }
        /* What came before a break is delivered first. */
        finished[i] = stream_gone(to) || ((stream_ended(from) || broken[i]) && stream_queued(to) == 0);
    }
    if (!(finished[0] && (finished[1] || broken[0])) && !(finished[1] && broken[1]))
        return;

    struct relay last = *relay;
    timer_destroy(relay->pause);
    free(relay);
    for (int i = 0; i < 2; i++) {
        if (broken[!i])
            stream_set_closure(last.ends[i], STREAM_BROKEN);
        stream_close(last.ends[i]);
    }
    if (last.done)
        last.done(last.context);
}

struct relay *relay_start(struct stream *a, struct stream *b, loop_fn *done, void *context)
{
    struct relay *relay = NEW(struct relay);
    *relay = (struct relay){.ends = {a, b}, .done = done, .context = context};
    stream_watch(a, on_change, relay);
    stream_watch(b, on_change, relay);
    return relay;
}

void relay_filter(struct relay *relay, relay_filter_fn *filter, void *context)
{
    relay->filter = filter;
    relay->filter_context = context;
    relay->pause = timer_new(on_pause, relay);
}

void relay_cancel(struct relay *relay)
{
    if (!relay)
        return;
    stream_abort(relay->ends[0]);
    stream_abort(relay->ends[1]);
    timer_destroy(relay->pause);
    free(relay);
}
