/* A connection has one exchange at a time, so one struct is both. Every change runs step(). */
#include "lib/http/server.h"

#include "lib/base/text.h"
#include "lib/io/relay.h"

#include <sys/queue.h>

enum state {
    READING_HEAD,
    HANDLING,
    STREAMING,
    HANDED_ON, /* to a forwarder or a relay */
};

struct http_server {
    size_t connections_max, collected;
    exchange_fn *handle;
    void *context;
    TAILQ_HEAD(, exchange) idle; /* those READING_HEAD, the oldest first */
    struct http_counts counts;
};

struct collection {
    exchange_body_fn *done;
    void *context;
    size_t limit;
    struct buf body;
};

struct exchange {
    TAILQ_ENTRY(exchange) link;
    struct http_server *server;
    enum state state;
    struct stream *client;
    struct http_reader *reader;
    struct timer *deadline;
    struct stream_tally tally;
    uint64_t progress; /* bytes moved either way, when the deadline was last set */
    bool stalled;      /* the deadline is for a stall */

    bool request_ended, keep_alive, chunked;
    loop_fn *gone;
    void *gone_context;
    struct stream *request_body, *response_body; /* our ends of pairs */
    struct collection collection;
    struct stream *upstream;
    struct http_forward *forward;
    void (*edit)(const struct http_head *request, struct http_head *response);
};

static void step(void *context);

const struct http_counts *http_server_counts(const struct http_server *server)
{
    return &server->counts;
}

static void set_state(struct exchange *exchange, enum state state)
{
    if (exchange->state == READING_HEAD)
        TAILQ_REMOVE(&exchange->server->idle, exchange, link);
    if (state == READING_HEAD)
        TAILQ_INSERT_TAIL(&exchange->server->idle, exchange, link);
    exchange->state = state;
    exchange->stalled = false;
    timer_stop(exchange->deadline);
}

static struct collection take_collection(struct exchange *exchange)
{
    struct collection taken = exchange->collection;
    exchange->server->collected -= taken.body.length;
    exchange->collection = (struct collection){0};
    return taken;
}

static void drop_body(struct exchange *exchange)
{
    struct collection unwanted = take_collection(exchange);
    buf_clear(&unwanted.body);
    stream_abort(TAKE(exchange->request_body));
}

static void destroy(void *context)
{
    struct exchange *exchange = context;
    loop_fn *gone = exchange->state == HANDLING ? exchange->gone : NULL;
    void *gone_context = exchange->gone_context;
    set_state(exchange, HANDED_ON);
    drop_body(exchange);
    stream_abort(exchange->response_body);
    stream_abort(exchange->upstream);
    stream_abort(exchange->client);
    http_reader_destroy(exchange->reader);
    timer_destroy(exchange->deadline);
    exchange->server->counts.connections--;
    free(exchange);
    if (gone)
        gone(gone_context);
}

struct http_head *exchange_request(struct exchange *exchange)
{
    return http_reader_head(exchange->reader);
}

void exchange_watch(struct exchange *exchange, loop_fn *gone, void *context)
{
    exchange->gone = gone;
    exchange->gone_context = context;
}

/* Passes on the body's next piece to `to` or `whole`, or drops it. Returns 1 if there may be another. */
static int read_piece(struct exchange *exchange, struct stream *to, struct buf *whole, struct error *err)
{
    const char *data;
    size_t length = stream_peek(exchange->client, &data);
    struct http_piece piece = http_read(exchange->reader, data, length, stream_ending(exchange->client), err);
    if (piece.event == HTTP_READ_BODY && to)
        stream_write(to, piece.body, piece.body_length);
    if (piece.event == HTTP_READ_BODY && whole) {
        buf_append(whole, piece.body, piece.body_length);
        exchange->server->collected += piece.body_length;
    }
    stream_consume(exchange->client, piece.used);
    exchange->request_ended = piece.event == HTTP_READ_END || piece.event == HTTP_READ_UPGRADE;
    return piece.event == HTTP_READ_BODY                              ? 1
           : piece.event == HTTP_READ_MORE || exchange->request_ended ? 0
                                                                      : -1;
}

static void ask_for_body(struct exchange *exchange)
{
    if (http_has_token(exchange_request(exchange), "Expect", "100-continue") &&
        !exchange_request(exchange)->is_1_0)
        stream_write_text(exchange->client, "HTTP/1.1 100 Continue\r\n\r\n");
    stream_wake(exchange->client);
}

struct stream *exchange_body(struct exchange *exchange)
{
    struct stream *theirs;
    stream_pair(&exchange->request_body, &theirs);
    stream_watch(exchange->request_body, step, exchange);
    ask_for_body(exchange);
    return theirs;
}

void exchange_collect(struct exchange *exchange, size_t limit, exchange_body_fn *done, void *context)
{
    exchange->collection = (struct collection){done, context, limit};
    if (exchange_request(exchange)->body_length <= limit)
        ask_for_body(exchange);
    stream_wake(exchange->client);
}

static int check_collected(struct exchange *exchange, struct error *err)
{
    const struct http_head *request = exchange_request(exchange);
    size_t limit = exchange->collection.limit;
    if (exchange->collection.body.length > limit ||
        (request->framing == HTTP_BODY_SIZED && request->body_length > limit))
        return fail(err, ERR_TOO_LARGE, "the request's body is over %zu bytes", limit);
    if (exchange->server->collected > HTTP_COLLECTED_MAX)
        return fail(err, ERR_UNAVAILABLE, "the server is reading too many large requests at once");
    return 0;
}

static void collect(struct exchange *exchange)
{
    struct error err;
    int more = 1;
    while (more > 0)
        more =
            check_collected(exchange, &err) ?: read_piece(exchange, NULL, &exchange->collection.body, &err);
    if (more == 0 && !exchange->request_ended)
        return;
    struct collection whole = take_collection(exchange);
    whole.done(whole.context, exchange, more < 0 ? NULL : &whole.body, more < 0 ? &err : NULL);
    buf_clear(&whole.body);
}

static void pass_request_body(struct exchange *exchange)
{
    int more = 1;
    while (more > 0 && !stream_gone(exchange->request_body) && stream_room(exchange->request_body) > 0)
        more = read_piece(exchange, exchange->request_body, NULL, IGNORE_ERROR);
    if (exchange->request_ended)
        stream_close(TAKE(exchange->request_body));
    else if (more < 0 || stream_gone(exchange->request_body))
        stream_abort(TAKE(exchange->request_body));
}

static void write_head(struct exchange *exchange, struct http_head *head, const void *body, size_t length)
{
    /* An unread body that has all arrived need not cost the connection. */
    while (!exchange->request_ended && !exchange->request_body &&
           read_piece(exchange, NULL, NULL, IGNORE_ERROR) > 0)
        continue;
    const struct http_head *request = exchange_request(exchange);
    exchange->keep_alive = request->keep_alive && !request->is_1_0 && exchange->request_ended;
    if (!exchange->keep_alive)
        http_set(head, "Connection", "close");
    AUTO_BUF struct buf text = {0};
    http_head_write(head, &text);
    stream_write_two(exchange->client, text.data, text.length, body,
                     streq(request->method, "HEAD") ? 0 : length);
    exchange->server->counts.responses[head->status / 100 % COUNT(exchange->server->counts.responses)]++;
    stream_wake(exchange->client);
}

static void end_response(struct exchange *exchange)
{
    drop_body(exchange);
    if (!exchange->keep_alive)
        stream_end(exchange->client);
    set_state(exchange, READING_HEAD);
    timer_start(exchange->deadline, HTTP_IDLE_MS);
    stream_wake(exchange->client);
}

void exchange_respond(struct exchange *exchange, struct http_head *head, const void *body, size_t length)
{
    AUTO_FREE char *size = xasprintf("%zu", length);
    if (head->status != 204)
        http_set(head, "Content-Length", size);
    drop_body(exchange);
    write_head(exchange, head, body, length);
    end_response(exchange);
}

struct stream *exchange_begin(struct exchange *exchange, struct http_head *head)
{
    const struct http_head *request = exchange_request(exchange);
    exchange->chunked = !request->is_1_0;
    if (exchange->chunked)
        http_set(head, "Transfer-Encoding", "chunked");
    write_head(exchange, head, NULL, 0);
    struct stream *theirs;
    stream_pair(&exchange->response_body, &theirs);
    stream_watch(exchange->response_body, step, exchange);
    set_state(exchange, STREAMING);
    if (streq(request->method, "HEAD")) {
        stream_abort(TAKE(exchange->response_body));
        end_response(exchange);
    }
    return theirs;
}

static void pass_response_body(struct exchange *exchange)
{
    struct stream *body = exchange->response_body;
    const char *data;
    for (size_t length; stream_room(exchange->client) > 0 && (length = stream_peek(body, &data)) > 0;) {
        AUTO_BUF struct buf chunk = {0};
        if (exchange->chunked)
            buf_printf(&chunk, "%zx\r\n", length);
        buf_append(&chunk, data, length);
        stream_write_two(exchange->client, chunk.data, chunk.length, "\r\n", exchange->chunked ? 2 : 0);
        stream_consume(body, length);
    }
    if (!stream_ended(body))
        return;
    /* Without its last chunk, the client knows that the body is incomplete. */
    exchange->keep_alive &= !stream_error(body);
    if (exchange->chunked && !stream_error(body))
        stream_write_text(exchange->client, "0\r\n\r\n");
    stream_close(TAKE(exchange->response_body));
    end_response(exchange);
}

static void on_forward_request(void *context, struct http_head *request)
{
    struct exchange *exchange = context;
    request->keep_alive = false;
    http_forward_send(exchange->forward, TAKE(exchange->upstream));
}

static void on_forward_response(void *context, const struct http_head *request, struct http_head *response)
{
    struct exchange *exchange = context;
    if (exchange->edit)
        exchange->edit(request, response);
}

static struct stream *hand_on(struct exchange *exchange)
{
    set_state(exchange, HANDED_ON);
    stream_count(exchange->client, NULL);
    return TAKE(exchange->client);
}

void exchange_forward(struct exchange *exchange, struct stream *upstream,
                      void (*edit)(const struct http_head *request, struct http_head *response))
{
    static const struct http_forward_hooks hooks = {on_forward_request, on_forward_response, destroy};
    exchange->upstream = upstream;
    exchange->edit = edit;
    exchange->forward = http_forward_start(hand_on(exchange), TAKE(exchange->reader), &hooks, exchange);
}

struct stream *exchange_take(struct exchange *exchange)
{
    struct stream *ours, *theirs;
    stream_pair(&ours, &theirs);
    relay_start(hand_on(exchange), ours, destroy, exchange);
    return theirs;
}

/* Returns false once the connection is over. A client that takes no answers gets no more of them. */
static bool read_head(struct exchange *exchange)
{
    if (stream_queued(exchange->client) > 0)
        return true;
    if (!exchange->keep_alive)
        return false;
    const char *data;
    struct error err;
    size_t length = stream_peek(exchange->client, &data);
    struct http_piece piece =
        http_read(exchange->reader, data, length, stream_ending(exchange->client), &err);
    stream_consume(exchange->client, piece.used);
    if (piece.event == HTTP_READ_MORE || piece.event == HTTP_READ_CLOSED)
        return piece.event == HTTP_READ_MORE;
    if (piece.event == HTTP_READ_HEAD && *exchange_request(exchange)->target == '/') {
        set_state(exchange, HANDLING);
        exchange->request_ended = false;
        exchange->gone = NULL;
        exchange->server->handle(exchange->server->context, exchange);
        return true;
    }
    if (piece.event == HTTP_READ_HEAD)
        fail(&err, ERR_INVALID_ARGUMENT, "the request must be for a path");
    const char *method = piece.event == HTTP_READ_HEAD ? exchange_request(exchange)->method : "";
    http_refuse(exchange->client, method, err.code == ERR_TOO_LARGE ? 431 : 400, &err);
    return false;
}

/* The clock runs only while it is the client's turn, and starts over when a byte moves. */
static void watch_for_stall(struct exchange *exchange)
{
    size_t queued = stream_queued(exchange->client);
    bool is_due = queued > 0 || exchange->collection.done ||
                  (exchange->request_body && stream_room(exchange->request_body) > 0);
    uint64_t progress = exchange->tally.written - queued + exchange->tally.consumed;
    if (is_due && (!exchange->stalled || progress != exchange->progress))
        timer_start(exchange->deadline, HTTP_STALL_MS);
    else if (!is_due && exchange->stalled && exchange->state == READING_HEAD)
        timer_start(exchange->deadline, HTTP_IDLE_MS);
    else if (!is_due && exchange->stalled)
        timer_stop(exchange->deadline);
    exchange->stalled = is_due;
    exchange->progress = progress;
}

static void step(void *context)
{
    struct exchange *exchange = context;
    if (exchange->state == READING_HEAD && !read_head(exchange)) {
        stream_close(TAKE(exchange->client));
        destroy(exchange);
        return;
    }
    if (exchange->collection.done)
        collect(exchange);
    if (exchange->state == HANDED_ON)
        return;
    if (exchange->request_body)
        pass_request_body(exchange);
    if (exchange->response_body)
        pass_response_body(exchange);
    bool has_left =
        exchange->state != READING_HEAD && stream_ending(exchange->client) && !exchange->request_body;
    if (has_left || stream_gone(exchange->client) || stream_error(exchange->client))
        destroy(exchange);
    else
        watch_for_stall(exchange);
}

struct http_server *http_server_create(size_t connections_max, exchange_fn *handle, void *context)
{
    struct http_server *server = NEW(struct http_server);
    *server = (struct http_server){connections_max, .handle = handle, .context = context};
    TAILQ_INIT(&server->idle);
    return server;
}

void http_server_accept(struct http_server *server, struct stream *client)
{
    if (server->counts.connections == server->connections_max && !TAILQ_EMPTY(&server->idle))
        destroy(TAILQ_FIRST(&server->idle));
    if (server->counts.connections == server->connections_max) {
        http_respond_error(
            client, 503,
            FAILURE(ERR_UNAVAILABLE, "the server has its limit of %zu connections", server->connections_max));
        stream_close(client);
        server->counts.refused++;
        return;
    }
    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){.server = server,
                                  .client = client,
                                  .reader = http_reader_create(HTTP_REQUESTS),
                                  .deadline = timer_after(HTTP_FIRST_HEAD_MS, destroy, exchange),
                                  .keep_alive = true};
    TAILQ_INSERT_TAIL(&server->idle, exchange, link);
    server->counts.connections++;
    stream_count(client, &exchange->tally);
    stream_watch(client, step, exchange);
}
