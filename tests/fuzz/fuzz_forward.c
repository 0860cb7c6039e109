/* HTTP connections: the forwarder between a hostile client and a hostile server, and our own server. */
#include "fuzz.h"

#include "http_messages.h"
#include "lib/http/server.h"
#include "lib/io/relay.h"

/* The input is the client's bytes and the server's in turns. This is all that the client says. */
static struct buf client_side(struct bytes input)
{
    struct buf said = {0};
    for (; input.length > 0; take_until(&input, NEXT_PART)) {
        struct bytes part = take_until(&input, NEXT_PART);
        buf_append(&said, part.data, part.length);
    }
    return said;
}

/* The requests that an owner was shown, and the upstreams that it opened for them. */
struct owner {
    struct http_forward *forward; /* NULL once done */
    struct messages shown;
    struct peer upstreams[MESSAGES_MAX];
    size_t upstream_count;
};

static void play(struct owner *owner, struct peer *client, struct bytes input, enum feeding feeding)
{
    while (input.length > 0) {
        peer_send(client, take_until(&input, NEXT_PART), feeding);
        struct bytes answer = take_until(&input, NEXT_PART);
        if (owner->upstream_count == 0)
            continue;
        struct peer *upstream = &owner->upstreams[owner->upstream_count - 1];
        peer_send(upstream, answer, feeding);
        if (answer.length == 0) /* an empty turn hangs up */
            stream_end(upstream->stream);
        settle();
    }
}

/* Written anew, a head that was just within a cap can be just over it. */
static bool is_sound(const struct messages *messages)
{
    return messages->last != HTTP_READ_FAILED || messages->err.code == ERR_TOO_LARGE;
}

/* The client can tell its answers apart, and gets at most one refusal beyond those to what it asked. */
static void check_answers(const struct messages *answers, const struct messages *shown)
{
    size_t final = 0;
    for (size_t i = 0; i < answers->count; i++)
        final += answers->items[i].head.status >= 200;
    REQUIRE(is_sound(answers) && final <= shown->count + 1);
    EXPECT("kept-alive", final > 1 && streq(buf_text(&answers->items[0].body), "abcd"));
    EXPECT("upgraded", answers->count == 1 && answers->items[0].head.status == 101);
    EXPECT("server-forwards", final == 1 && streq(buf_text(&answers->items[0].body), "hi"));
}

static void on_request(void *context, struct http_head *request)
{
    struct owner *owner = context;
    struct error err;
    if (owner->shown.count < MESSAGES_MAX)
        owner->shown.items[owner->shown.count++].head = copy_head(request);
    fail(&err, ERR_DENIED, "%s is refused", request->target);
    if (owner->shown.count == MESSAGES_MAX || streq(request->method, "CONNECT") ||
        streq(request->target, "/no"))
        http_forward_refuse(owner->forward, 403, &err);
    else if (http_forward_can_reuse(owner->forward) && !streq(request->target, "/new"))
        http_forward_send(owner->forward, NULL);
    else
        http_forward_send(owner->forward, peer_open(&owner->upstreams[owner->upstream_count++]));
}

static void on_done(void *context)
{
    struct owner *owner = context;
    REQUIRE(TAKE(owner->forward));
}

/* Nothing is smuggled: servers get the requests that the owner was shown, with the bodies that were sent. */
static void check_upstreams(struct owner *owner, const struct messages *sent)
{
    size_t next = 0;
    bool is_comparable = true;
    for (size_t i = 0; i < owner->upstream_count; i++) {
        AUTO_BUF struct buf received = peer_finish(&owner->upstreams[i]);
        AUTO_MESSAGES struct messages got = read_messages(bytes_of(&received), HTTP_REQUESTS, WHOLE, NULL);
        for (size_t j = 0; j < got.count && is_comparable; j++, next++) {
            REQUIRE(next < owner->shown.count &&
                    same_head(&got.items[j].head, &owner->shown.items[next].head));
            REQUIRE(begins_with(&sent->items[next].body, &got.items[j].body));
            REQUIRE(!got.items[j].is_whole || (sent->items[next].is_whole &&
                                               sent->items[next].body.length == got.items[j].body.length));
            REQUIRE(!http_get(&got.items[j].head, "Proxy-Authorization"));
            is_comparable = !got.items[j].head.upgrade; /* any bytes may follow that */
            EXPECT("kept-alive", streq(buf_text(&got.items[j].body), "hi"));
            EXPECT("large-body", got.items[j].body.length == 260096);
        }
        REQUIRE(!is_comparable || is_sound(&got));
        is_comparable &= got.count > 0 && got.last != HTTP_READ_FAILED;
    }
}

static void forward(struct bytes input, enum feeding feeding, bool one_upstream)
{
    const struct http_forward_hooks hooks = {on_request, NULL, on_done, one_upstream};
    struct owner owner = {0};
    struct peer client;
    owner.forward = http_forward_start(peer_open(&client), NULL, &hooks, &owner);
    play(&owner, &client, input, feeding);
    AUTO_BUF struct buf received = peer_finish(&client);
    AUTO_BUF struct buf said = client_side(input);
    AUTO_MESSAGES struct messages sent = read_messages(bytes_of(&said), HTTP_REQUESTS, WHOLE, NULL);
    REQUIRE(owner.shown.count <= sent.count);
    check_upstreams(&owner, &sent);
    REQUIRE(!owner.forward);
    AUTO_MESSAGES struct messages answers = read_messages(bytes_of(&received), HTTP_RESPONSES, WHOLE, &sent);
    check_answers(&answers, &owner.shown);
    messages_clear(&owner.shown);
}

static void on_collected(void *context, struct exchange *exchange, const struct buf *body,
                         const struct error *err)
{
    AUTO_HEAD struct http_head head = {.status = body ? 201 : 413};
    exchange_respond(exchange, &head, body ? buf_text(body) : "", body ? body->length : 0);
}

struct echo {
    struct stream *from, *to;
};

static void on_echo(void *context)
{
    struct echo *echo = context;
    stream_move(echo->from, echo->to);
    if (!stream_ended(echo->from) && !stream_gone(echo->to))
        return;
    (stream_error(echo->from) ? stream_abort : stream_close)(echo->to);
    stream_close(echo->from);
    free(echo);
}

/* A status of 201 says that the response's body is the request's. */
static void handle(void *context, struct exchange *exchange)
{
    struct owner *owner = context;
    const char *target = exchange_request(exchange)->target;
    AUTO_HEAD struct http_head head = {.status = 201};
    REQUIRE(*target == '/');
    if (owner->shown.count < MESSAGES_MAX)
        owner->shown.items[owner->shown.count++].head = copy_head(exchange_request(exchange));
    if (streq(target, "/collect")) {
        exchange_watch(exchange, do_nothing, NULL);
        exchange_collect(exchange, 1000, on_collected, NULL);
    } else if (streq(target, "/echo")) {
        struct echo *echo = NEW(struct echo);
        echo->from = exchange_body(exchange);
        echo->to = exchange_begin(exchange, &head);
        stream_watch(echo->from, on_echo, echo);
        stream_watch(echo->to, on_echo, echo);
    } else if (streq(target, "/forward") && owner->upstream_count < MESSAGES_MAX) {
        exchange_forward(exchange, peer_open(&owner->upstreams[owner->upstream_count++]), NULL);
    } else if (streq(target, "/take")) {
        stream_close(exchange_take(exchange));
    } else if (streq(target, "/hold")) {
        exchange_watch(exchange, do_nothing, NULL);
    } else {
        head.status = 404;
        exchange_respond(exchange, &head, "none", 4);
    }
}

static void check_echoes(const struct messages *answers, const struct messages *sent)
{
    const struct message *request = sent->items;
    for (const struct message *answer = answers->items; answer < answers->items + answers->count; answer++) {
        if (request == sent->items + sent->count || streq(request->head.target, "/forward"))
            return;
        if (answer->head.status == 201 && !streq(request->head.method, "HEAD")) {
            REQUIRE(begins_with(&request->body, &answer->body));
            EXPECT("server-bodies", streq(buf_text(&answer->body), "abcd"));
            REQUIRE(!answer->is_whole || (request->is_whole && answer->body.length == request->body.length));
        }
        request += answer->head.status >= 200;
    }
}

static void serve(struct bytes input, enum feeding feeding)
{
    static struct owner owner;
    static struct http_server *server; /* which lasts as long as its process */
    server = server ?: http_server_create(1, handle, &owner);
    owner = (struct owner){0};
    struct peer client;
    http_server_accept(server, peer_open(&client));
    play(&owner, &client, input, feeding);
    AUTO_BUF struct buf received = peer_finish(&client);
    REQUIRE(owner.upstream_count <= 1);
    AUTO_BUF struct buf forwarded = peer_finish(&owner.upstreams[0]);
    REQUIRE(http_server_counts(server)->connections == 0);

    AUTO_BUF struct buf said = client_side(input);
    AUTO_MESSAGES struct messages sent = read_messages(bytes_of(&said), HTTP_REQUESTS, WHOLE, NULL);
    for (size_t i = 0; i < owner.shown.count; i++)
        REQUIRE(i < sent.count && same_head(&owner.shown.items[i].head, &sent.items[i].head));
    AUTO_MESSAGES struct messages answers = read_messages(bytes_of(&received), HTTP_RESPONSES, WHOLE, &sent);
    check_answers(&answers, &owner.shown);
    check_echoes(&answers, &sent);
    messages_clear(&owner.shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf whole = stretched((struct bytes){(const char *)data, size});
    struct bytes input = bytes_of(&whole);
    unsigned choice = take_choice(&input, 3);
    enum feeding feeding = take_choice(&input, 2);
    if (choice == 2)
        serve(input, feeding);
    else
        forward(input, feeding, choice == 1);
    return 0;
}
