/*
 * Every change on either stream runs step(), which looks at the state and moves what it can. A request's
 * body and its response flow at the same time, which is all that Expect: 100-continue and early refusals
 * need. The next request is not read until the response has ended.
 */
#include "lib/http/forward.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/io/relay.h"

#include <assert.h>

enum {
    REQUEST_HEAD_MS = 2 * 60 * 1000,   /* which is also how long an idle connection is kept */
    RESPONSE_HEAD_MS = 30 * 60 * 1000, /* some APIs compute for many minutes before their first byte */
    WORK_PER_TURN = 256 << 10,         /* of a filter, which a small compressed body can keep busy */
};

enum state {
    READING_HEAD,
    HAS_HEAD,
    ASKING_OWNER,
    EXCHANGING,
    SWITCHING,
    RELAYING,
    FINISHED,
};

struct exchange {
    bool reused;         /* the upstream has served a request before */
    bool request_ended;  /* all of it has been passed on */
    bool upstream_spoke; /* a byte of a response has come */
    bool responding;     /* the final response's head has been passed on */
    bool chunk_response;
    bool ends_by_close; /* only the end of the connection tells the client where the body ends */
    bool keep_client;
    bool is_refused; /* by the filter */
    bool is_overdue; /* the filter is to let go of what it holds */
};

struct http_forward {
    const struct http_forward_hooks *hooks;
    void *context;
    enum state state;
    struct stream *client, *upstream;
    struct http_reader *requests, *responses;
    struct http_head *request;
    struct exchange exchange;
    struct timer *deadline, *hold;
    struct http_filter *filter;
    struct buf filtered; /* its output in this turn, which goes as one chunk: tiny ones slow clients down */
    struct relay *relay;
};

/* Ends the connection in the middle of things, with an explanation if it is not too late for one. */
static void give_up(struct http_forward *forward, int status, const struct error *why)
{
    if (!forward->exchange.responding)
        http_refuse(forward->client, forward->request ? forward->request->method : "", status, why);
    else
        stream_set_closure(forward->client, forward->exchange.ends_by_close
                                                ? STREAM_BROKEN
                                                : stream_closure(forward->upstream));
    stream_abort(TAKE(forward->upstream));
    forward->state = FINISHED;
}

static loop_fn on_held_too_long;

void http_forward_filter(struct http_forward *forward, struct http_filter *filter)
{
    for (struct http_filter *old = forward->filter, *next; old; old = next) {
        next = old->next;
        old->ops->destroy(old);
    }
    timer_destroy(TAKE(forward->hold));
    forward->filter = filter;
    if (filter)
        forward->hold = timer_new(on_held_too_long, forward);
}

static void destroy(struct http_forward *forward)
{
    http_reader_destroy(forward->requests);
    http_reader_destroy(forward->responses);
    timer_destroy(forward->deadline);
    http_forward_filter(forward, NULL);
    free(forward);
}

static void finish(void *context)
{
    struct http_forward *forward = context;
    const struct http_forward_hooks *hooks = forward->hooks;
    void *owner = forward->context;
    stream_close(forward->client);
    stream_close(forward->upstream);
    destroy(forward);
    hooks->done(owner);
}

static void on_deadline(void *context)
{
    struct http_forward *forward = context;
    if (forward->state == EXCHANGING)
        give_up(
            forward, 504,
            FAILURE(ERR_TIMEOUT, "the server sent no response within %d minutes", RESPONSE_HEAD_MS / 60000));
    finish(forward);
}

static void keep_only_end_to_end(struct http_head *head)
{
    const char *protocol = head->upgrade ? http_get(head, "Upgrade") : NULL;
    AUTO_FREE char *kept = protocol ? xstrdup(protocol) : NULL;
    http_remove_hop_by_hop(head);
    if (kept) {
        http_add(head, "Connection", "Upgrade");
        http_add(head, "Upgrade", kept);
    }
}

/* Small pieces gather in `pending`, so that many chunks cost one write; plain bodies are not copied. */
static void pass_body(struct stream *to, struct buf *pending, const struct http_piece *piece, bool chunked)
{
    if (chunked) {
        buf_printf(pending, "%zx\r\n", piece->body_length);
        buf_append(pending, piece->body, piece->body_length);
        buf_append_text(pending, "\r\n");
    } else {
        stream_write_two(to, pending->data, pending->length, piece->body, piece->body_length);
        buf_clear(pending);
    }
}

/* Reads from at most `limit` bytes, unless that is 0. */
static struct http_piece read_piece(struct http_reader *reader, struct stream *from, size_t limit,
                                    struct error *err)
{
    const char *data;
    size_t length = stream_peek(from, &data);
    if (limit > 0 && length > limit)
        return http_read(reader, data, limit, false, err);
    struct http_piece piece =
        http_read(reader, data, length, stream_ending(from) && !stream_error(from), err);
    if (piece.event == HTTP_READ_MORE && stream_error(from)) {
        *err = *stream_error(from);
        piece.event = HTTP_READ_FAILED;
    }
    return piece;
}

static void read_head(struct http_forward *forward)
{
    /* What a server sends unasked must never pass for the next response. */
    if (forward->upstream && !stream_quiet(forward->upstream)) {
        stream_close(TAKE(forward->upstream));
        if (forward->hooks->one_upstream) {
            forward->state = FINISHED;
            return;
        }
    }
    struct error err;
    struct http_piece piece = read_piece(forward->requests, forward->client, 0, &err);
    stream_consume(forward->client, piece.used);
    if (piece.event == HTTP_READ_HEAD)
        forward->state = HAS_HEAD;
    else if (piece.event == HTTP_READ_CLOSED)
        forward->state = FINISHED;
    else if (piece.event == HTTP_READ_FAILED)
        give_up(forward, err.code == ERR_TOO_LARGE ? 431 : 400, &err);
}

static void ask_owner(struct http_forward *forward)
{
    timer_stop(forward->deadline);
    forward->state = ASKING_OWNER;
    forward->request = http_reader_head(forward->requests);
    keep_only_end_to_end(forward->request);
    forward->hooks->request(forward->context, forward->request);
}

static void pass_request(struct http_forward *forward)
{
    struct exchange *exchange = &forward->exchange;
    bool chunked = forward->request->framing == HTTP_BODY_CHUNKED;
    AUTO_BUF struct buf pending = {0};
    while (!exchange->request_ended && stream_room(forward->upstream) > 0) {
        struct error err;
        struct http_piece piece = read_piece(forward->requests, forward->client, 0, &err);
        if (piece.event == HTTP_READ_FAILED) {
            give_up(forward, 400, &err);
            return;
        }
        if (piece.event == HTTP_READ_BODY)
            pass_body(forward->upstream, &pending, &piece, chunked);
        stream_consume(forward->client, piece.used);
        if (piece.event == HTTP_READ_MORE)
            break;
        exchange->request_ended = piece.event != HTTP_READ_BODY;
        if (exchange->request_ended && chunked)
            buf_append_text(&pending, "0\r\n\r\n");
        if (!exchange->responding)
            timer_start(forward->deadline, RESPONSE_HEAD_MS);
    }
    stream_write(forward->upstream, pending.data, pending.length);
    /* Only the server can say whether a client that has stopped sending still wants its answer. */
    if (exchange->request_ended && stream_ended(forward->client))
        stream_end(forward->upstream);
}

static void frame_final_response(struct http_forward *forward, struct http_head *response)
{
    struct exchange *exchange = &forward->exchange;
    const struct http_head *request = forward->request;
    bool unsized = response->framing != HTTP_BODY_NONE && !http_get(response, "Content-Length");
    /* Within TLS, chunks would hide from the client whether the server's end was announced. */
    bool mirrors_close = response->framing == HTTP_BODY_UNTIL_CLOSE && forward->hooks->one_upstream;
    exchange->responding = true;
    exchange->chunk_response = unsized && !request->is_1_0 && !mirrors_close;
    exchange->ends_by_close = unsized && !exchange->chunk_response;
    /* After an early answer, nobody knows whether the client will still send its body. */
    exchange->keep_client = request->keep_alive && !request->is_1_0 && exchange->request_ended &&
                            (response->keep_alive || !forward->hooks->one_upstream);
    if (exchange->chunk_response)
        http_set(response, "Transfer-Encoding", "chunked");
    else if (request->is_1_0)
        http_remove(response, "Transfer-Encoding");
    if (!exchange->keep_client)
        http_add(response, "Connection", "close");
    timer_stop(forward->deadline);
}

/* The filters after the first see a head only once that has let go of it. */
static int write_response_head(struct http_forward *forward, struct buf *pending, struct error *err)
{
    struct http_head *response = http_reader_head(forward->responses);
    for (struct http_filter *later = forward->filter; later && (later = later->next);)
        if (later->ops->head(later, response, err) < 0)
            return -1;
    if (response->status >= 200)
        frame_final_response(forward, response);
    http_head_write(response, pending);
    return 0;
}

/* After a filter has added to the first `before` bytes of its output, and perhaps let go of the head. */
static int take_filtered(struct http_forward *forward, int status, size_t before, struct buf *pending,
                         struct error *err)
{
    if (status == 0 && !forward->filter->holds_head && !forward->exchange.responding)
        status = write_response_head(forward, pending, err);
    forward->exchange.is_refused = status < 0;
    if (status < 0)
        buf_truncate(&forward->filtered, before);
    return status;
}

static void pass_filtered(struct http_forward *forward, struct buf *pending)
{
    for (struct http_filter *later = forward->filter; later && (later = later->next);)
        later->ops->edit(later, &forward->filtered);
    struct http_piece piece = {.body = forward->filtered.data, .body_length = forward->filtered.length};
    if (piece.body_length > 0)
        pass_body(forward->client, pending, &piece, forward->exchange.chunk_response);
    buf_clear(&forward->filtered);
}

/* Input that waits for a slow client is no pause. */
static void on_held_too_long(void *context)
{
    struct http_forward *forward = context;
    if (forward->state != EXCHANGING)
        return;
    forward->exchange.is_overdue = forward->filter->holds_head || stream_peek(forward->upstream, NULL) == 0;
    stream_wake(forward->upstream);
}

static int pass_response_head(struct http_forward *forward, struct buf *pending, struct error *err)
{
    struct http_head *response = http_reader_head(forward->responses);
    struct http_filter *filter = forward->filter;
    if (response->upgrade && !forward->request->upgrade)
        return fail(err, ERR_UNAVAILABLE, "it switched protocols unasked");
    if (response->status < 200 && forward->request->is_1_0)
        return 0;
    keep_only_end_to_end(response);
    if (forward->hooks->response)
        forward->hooks->response(forward->context, forward->request, response);
    if (!filter)
        return write_response_head(forward, pending, err);
    int status = filter->ops->head(filter, response, err);
    if (filter->holds_head)
        timer_start(forward->hold, FILTER_PAUSE_MS);
    return take_filtered(forward, status, 0, pending, err);
}

/* A piece of the final response: some of its body, its end, or its failure. */
static int pass_response_piece(struct http_forward *forward, const struct http_piece *piece,
                               struct buf *pending, struct error *err)
{
    struct http_filter *filter = forward->filter;
    if (!filter) {
        if (piece->event == HTTP_READ_BODY)
            pass_body(forward->client, pending, piece, forward->exchange.chunk_response);
        return 0;
    }
    struct buf *out = &forward->filtered;
    size_t before = out->length;
    int status = piece->event == HTTP_READ_BODY
                     ? filter->ops->body(filter, piece->body, piece->body_length, out, err)
                     : filter->ops->end(filter, piece->event == HTTP_READ_END, out, err);
    forward->exchange.is_overdue &= filter->holds_head;
    return take_filtered(forward, status, before, pending, err);
}

static void end_exchange(struct http_forward *forward)
{
    if (http_reader_head(forward->responses)->framing == HTTP_BODY_UNTIL_CLOSE)
        stream_set_closure(forward->client, stream_closure(forward->upstream));
    if (!forward->exchange.request_ended || stream_queued(forward->upstream) > 0)
        stream_abort(TAKE(forward->upstream));
    else if (!http_reader_head(forward->responses)->keep_alive)
        stream_close(TAKE(forward->upstream));
    bool stranded = forward->hooks->one_upstream && !forward->upstream;
    forward->state = forward->exchange.keep_client && !stranded ? READING_HEAD : FINISHED;
    forward->exchange = (struct exchange){0};
    forward->request = NULL;
    http_forward_filter(forward, NULL);
    timer_start(forward->deadline, REQUEST_HEAD_MS);
}

/* Returns the event that it stopped at: never a head or a piece of body. */
static enum http_event read_response(struct http_forward *forward, struct buf *pending, struct error *err)
{
    struct exchange *exchange = &forward->exchange;
    struct http_filter *filter = forward->filter;
    if (filter)
        filter->work = 0;
    while (stream_room(forward->client) > 0) {
        if (filter && filter->work > WORK_PER_TURN) {
            stream_wake(forward->upstream);
            break;
        }
        size_t available = stream_peek(forward->upstream, NULL);
        exchange->upstream_spoke |= available > 0;
        struct http_piece piece =
            read_piece(forward->responses, forward->upstream, filter ? filter->piece_max : 0, err);
        bool is_final = exchange->responding || (filter && filter->holds_head);
        int status = 0;
        if (piece.event == HTTP_READ_HEAD)
            status = pass_response_head(forward, pending, err);
        else if (piece.event == HTTP_READ_CLOSED)
            status = fail(err, ERR_UNAVAILABLE, "it closed the connection");
        else if (is_final && piece.event != HTTP_READ_MORE)
            status = pass_response_piece(forward, &piece, pending, err);
        stream_consume(forward->upstream, piece.used);
        if (status < 0)
            return HTTP_READ_FAILED;
        if (piece.event == HTTP_READ_FAILED || piece.event == HTTP_READ_UPGRADE ||
            (piece.event == HTTP_READ_END && is_final) ||
            (piece.event == HTTP_READ_MORE && piece.used == available))
            return piece.event;
    }
    return HTTP_READ_MORE;
}

static void pass_response(struct http_forward *forward)
{
    struct exchange *exchange = &forward->exchange;
    AUTO_BUF struct buf pending = {0};
    struct error err;
    enum http_event event = read_response(forward, &pending, &err);
    struct http_filter *filter = forward->filter;
    if (event == HTTP_READ_MORE && exchange->is_overdue) {
        filter->ops->release(filter, &forward->filtered);
        if (take_filtered(forward, 0, 0, &pending, &err) < 0)
            event = HTTP_READ_FAILED;
    }
    if (filter && exchange->responding && (filter->work > 0 || pending.length > 0))
        timer_start(forward->hold, FILTER_PAUSE_MS);
    exchange->is_overdue = false;
    pass_filtered(forward, &pending);
    if (event == HTTP_READ_END && exchange->chunk_response)
        buf_append_text(&pending, "0\r\n\r\n");
    stream_write(forward->client, pending.data, pending.length);

    if (event == HTTP_READ_END) {
        end_exchange(forward);
    } else if (event == HTTP_READ_UPGRADE) {
        forward->state = SWITCHING;
    } else if (event == HTTP_READ_FAILED && exchange->reused && !exchange->upstream_spoke) {
        /* The server dropped a kept connection as we used it. Clients know to retry when theirs drops. */
        stream_abort(TAKE(forward->upstream));
        forward->state = FINISHED;
    } else if (event == HTTP_READ_FAILED) {
        error_prefix(&err, exchange->is_refused ? "the server's response was refused"
                                                : "the server gave no valid response");
        if (exchange->is_refused && exchange->responding)
            log_line("%s", err.message); /* the client sees only that it is cut short */
        give_up(forward, 502, &err);
    }
}

static void start_relay(struct http_forward *forward)
{
    timer_stop(forward->deadline);
    timer_destroy(TAKE(forward->hold));
    http_reader_destroy(TAKE(forward->requests));
    http_reader_destroy(TAKE(forward->responses));
    forward->request = NULL;
    forward->state = RELAYING;
    forward->relay = relay_start(TAKE(forward->client), TAKE(forward->upstream), finish, forward);
    if (forward->filter)
        relay_filter(forward->relay, forward->filter->ops->switched, forward->filter);
}

static void step(void *context)
{
    struct http_forward *forward = context;
    if (stream_gone(forward->client) || stream_error(forward->client)) {
        stream_abort(TAKE(forward->upstream));
        forward->state = FINISHED;
    }
    if (forward->state == READING_HEAD)
        read_head(forward);
    if (forward->state == HAS_HEAD)
        ask_owner(forward);
    if (forward->state == EXCHANGING)
        pass_request(forward);
    if (forward->state == EXCHANGING) {
        pass_response(forward);
        if (forward->state == READING_HEAD)
            stream_wake(forward->client); /* the next request may be waiting */
    }
    if (forward->state == SWITCHING)
        start_relay(forward);
    else if (forward->state == FINISHED)
        finish(forward);
}

struct http_forward *http_forward_start(struct stream *client, struct http_reader *reader,
                                        const struct http_forward_hooks *hooks, void *context)
{
    struct http_forward *forward = NEW(struct http_forward);
    *forward = (struct http_forward){
        .hooks = hooks,
        .context = context,
        .state = reader ? HAS_HEAD : READING_HEAD,
        .client = client,
        .requests = reader ?: http_reader_create(HTTP_REQUESTS),
        .deadline = timer_after(REQUEST_HEAD_MS, on_deadline, forward),
    };
    stream_watch(client, step, forward);
    return forward;
}

void http_forward_cancel(struct http_forward *forward)
{
    if (!forward)
        return;
    relay_cancel(forward->relay);
    stream_abort(forward->client);
    stream_abort(forward->upstream);
    destroy(forward);
}

bool http_forward_can_reuse(const struct http_forward *forward)
{
    return forward->upstream && !streq(forward->request->method, "CONNECT");
}

void http_forward_send(struct http_forward *forward, struct stream *upstream)
{
    assert(forward->state == ASKING_OWNER && (upstream || http_forward_can_reuse(forward)));
    forward->exchange.reused = !upstream;
    if (upstream) {
        stream_close(forward->upstream);
        forward->upstream = upstream;
    }
    stream_watch(forward->upstream, step, forward);
    http_reader_destroy(forward->responses);
    forward->responses = http_reader_create(HTTP_RESPONSES);
    http_reader_expect_no_body(forward->responses, streq(forward->request->method, "HEAD"));
    AUTO_BUF struct buf head = {0};
    http_head_write(forward->request, &head);
    stream_write(forward->upstream, head.data, head.length);
    timer_start(forward->deadline, RESPONSE_HEAD_MS);
    forward->state = EXCHANGING;
}

struct stream *http_forward_open_tunnel(struct http_forward *forward)
{
    assert(forward->state == ASKING_OWNER);
    struct stream *client = forward->client;
    stream_watch(client, NULL, NULL);
    stream_write_text(client, "HTTP/1.1 200 Connection established\r\n\r\n");
    stream_close(forward->upstream);
    destroy(forward);
    return client;
}

void http_forward_respond(struct http_forward *forward, struct http_head *response)
{
    assert(forward->state == ASKING_OWNER);
    http_respond_with(forward->client, response, NULL, 0);
    forward->state = FINISHED;
    stream_wake(forward->client);
}

void http_forward_refuse(struct http_forward *forward, int status, const struct error *why)
{
    assert(forward->state == ASKING_OWNER);
    give_up(forward, status, why);
    stream_wake(forward->client);
}
