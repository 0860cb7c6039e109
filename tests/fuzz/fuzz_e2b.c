/*
 * E2B's clients on one side of the server, and a sandbox that lies on the other. Only a request with the
 * token reaches the keeper, every response is well-formed down to its envelopes, and nothing is left.
 */
#include "callee.h"
#include "scratch.h"
#include "virtual_loop.h"

#include "host/server/core/perform.h"
#include "host/server/core/server.h"
#include "host/server/e2b/connect.h"
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_access.h"
#include "host/server/e2b/e2b_shapes.h"
#include "host/server/router.h"
#include "lib/http/reader.h"

#include <endian.h>
#define ZLIB_CONST
#include <zlib.h>

#define SANDBOX "e2b1a2b3c4d5e6f7a8b9c0"

enum {
    CLIENTS_MAX = 8,
    UNPACKED_MAX = 1 << 20,
    GZIP_WINDOW = MAX_WBITS + 16,
    LONGEST_WAIT_MS = 700000,
};

static struct {
    struct buf headers, body; /* of the request to come */
    bool has_token;
    struct peer clients[CLIENTS_MAX];
    size_t client_count;
} world;

__typeof__(perform_connect) __wrap_perform_connect;
struct mux *__wrap_perform_connect(const char *name, struct error *err)
{
    REQUIRE(world.has_token && streq(name, SANDBOX));
    return callee_connect();
}

static void header(const char *rest)
{
    buf_printf(&world.headers, "%s\r\n", rest);
}

static void token(const char *rest)
{
    buf_printf(&world.headers, "E2b-Sandbox-Id: " SANDBOX "\r\nX-Access-Token: %s\r\n",
               e2b_token(SANDBOX).text);
    world.has_token = true;
}

static void body(const char *rest)
{
    append_unescaped(&world.body, bytes_of_text(rest));
}

static void json(const char *rest)
{
    header("Content-Type: application/json");
    buf_append_text(&world.body, rest);
}

static void envelope(const char *rest)
{
    header("Content-Type: application/connect+json");
    buf_append(&world.body, "", 1);
    buf_append(&world.body, &(uint32_t){htobe32((uint32_t)strlen(rest))}, sizeof(uint32_t));
    buf_append_text(&world.body, rest);
}

/* Compresses the body so far. */
static void gzip(const char *rest)
{
    AUTO_BUF struct buf plain = world.body;
    z_stream state = {(const uint8_t *)buf_text(&plain), (unsigned)plain.length};
    REQUIRE(deflateInit2(&state, 1, Z_DEFLATED, 9 + 16, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    world.body = (struct buf){0};
    state.avail_out = (unsigned)deflateBound(&state, plain.length);
    state.next_out = (uint8_t *)buf_reserve(&world.body, state.avail_out);
    REQUIRE(deflate(&state, Z_FINISH) == Z_STREAM_END);
    buf_commit(&world.body, state.total_out);
    deflateEnd(&state);
}

/* METHOD TARGET. Sends the request on a connection of its own. */
static void request(const char *rest)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n%s\r\n", rest,
               world.body.length, buf_text(&world.headers));
    buf_append(&text, buf_text(&world.body), world.body.length);
    buf_clear(&world.headers);
    buf_clear(&world.body);
    if (world.client_count == CLIENTS_MAX)
        return;
    struct peer *client = &world.clients[world.client_count++];
    http_server_accept(server.http, peer_open(client));
    peer_send(client, bytes_of(&text), WHOLE);
}

/* The newest client hangs up. */
static void leave(const char *rest)
{
    if (world.client_count > 0)
        stream_abort(TAKE(world.clients[world.client_count - 1].stream));
}

/* Whether the bytes are whole members, by zlib alone. */
static bool unpack_at_once(struct bytes packed, struct buf *plain)
{
    z_stream state = {(const uint8_t *)packed.data, (unsigned)packed.length};
    REQUIRE(inflateInit2(&state, GZIP_WINDOW) == Z_OK);
    int status;
    do {
        uint8_t piece[4096];
        state.next_out = piece;
        state.avail_out = sizeof(piece);
        status = inflate(&state, Z_NO_FLUSH);
        buf_append(plain, piece, sizeof(piece) - state.avail_out);
    } while (
        plain->length <= UNPACKED_MAX &&
        (status == Z_OK || (status == Z_STREAM_END && state.avail_in > 0 && inflateReset(&state) == Z_OK)));
    inflateEnd(&state);
    return status == Z_STREAM_END;
}

/* Takes the body so far, which must unpack in pieces as it does at once. */
static void gunzip(const char *rest)
{
    AUTO_BUF struct buf packed = world.body, expected = {0};
    world.body = (struct buf){0};
    bool is_whole = unpack_at_once(bytes_of(&packed), &expected);
    if (expected.length > UNPACKED_MAX)
        return;
    struct peer sender, receiver = {gunzip_stream(peer_open(&sender))};
    stream_watch(receiver.stream, peer_receive, &receiver);
    peer_send(&sender, bytes_of(&packed), IN_PIECES);
    stream_end(sender.stream);
    settle();
    REQUIRE(stream_ended(receiver.stream) && !stream_error(receiver.stream) == is_whole);
    AUTO_BUF struct buf got = peer_finish(&receiver), nothing = peer_finish(&sender);
    REQUIRE(!is_whole || same_bytes(bytes_of(&got), bytes_of(&expected)));
    EXPECT("gzip-members", streq(buf_text(&got), "hello hello hellomore"));
}

/* The body of a request to create a sandbox, and then of one to change its network. */
static void create(const char *rest)
{
    AUTO_JSON json_t *given = json_of(rest);
    struct error err;
    int64_t lease_ms;
    bool is_supported = json_is_object(given) && e2b_check_body(given, &lease_ms, &err) == 0;
    AUTO_JSON json_t *arguments = is_supported ? e2b_start_arguments(given, lease_ms, &err) : NULL;
    if (!arguments)
        return;
    REQUIRE(json_get_integer(arguments, "lease_ms", 0) > 0 && !json_object_get(arguments, "mount"));
    bool is_closed = json_is_false(json_object_get(given, "allow_internet_access"));
    REQUIRE(!is_closed || streq(json_get_string(arguments, "net", ""), "allowlist"));
    EXPECT("control-plane", is_closed && json_array_size(json_object_get(arguments, "allow")) > 0);
    AUTO_JSON json_t *network =
        json_pack("{ss sO* sO*}", "mode", json_get_string(arguments, "net", "public"), "allow",
                  json_object_get(arguments, "allow"), "deny", json_object_get(arguments, "deny"));
    RECORD_FROM(network_config, settings, network);
    json_decref(e2b_network_changes(&settings, json_object_get(given, "later"), &err));
}

/* A target with the query for a listing. */
static void list(const char *rest)
{
    AUTO_JSON json_t *statuses = json_of(
        "[{\"name\": \"e2b0000000000100000000\", \"state\": \"paused\", \"labels\": {\"a\": \"b c\"}},"
        " {\"name\": \"other\"}, {\"name\": \"" SANDBOX "\", \"state\": \"running\","
        " \"network\": {\"allow\": [\"**\"]}, \"usage\": {\"cpu_ms\": 5}}]");
    const char *next;
    struct error err;
    AUTO_JSON json_t *query = e2b_read_query(rest, &e2b_listing_record, &err);
    AUTO_JSON json_t *page =
        query ? e2b_page(statuses, query, !after_prefix(rest, "/v2/"), &next, &err) : NULL;
    EXPECT("control-plane", json_array_size(page) > 0);
    REQUIRE(!page || (json_array_size(page) <= 2 && (!next || e2b_is_id(next))));
    RECORD_FROM(sandbox_status, status, json_array_get(statuses, 2));
    json_decref(e2b_metrics(&status));
}

static const struct verb verbs[] = {
    {"header", header},
    {"token", token},
    {"body", body},
    {"json", json},
    {"envelope", envelope},
    {"gzip", gzip},
    {"request", request},
    {"leave", leave},
    {"gunzip", gunzip},
    {"create", create},
    {"list", list},
    {"wait", wait_a_while},
    {0},
};

static void require_json(struct bytes text)
{
    AUTO_JSON json_t *value = json_loadb(text.data, text.length, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    REQUIRE(json_is_object(value) || json_is_array(value));
}

static void require_envelopes(struct bytes stream)
{
    for (uint8_t flags = CONNECT_MESSAGE; flags != CONNECT_END;) {
        uint32_t size;
        REQUIRE(stream.length >= CONNECT_HEADER_SIZE);
        flags = take_byte(&stream);
        memcpy(&size, take_bytes(&stream, sizeof(size)).data, sizeof(size));
        require_json(take_bytes(&stream, be32toh(size)));
    }
    REQUIRE(stream.length == 0);
}

static void check_responses(struct bytes input)
{
    struct http_reader *reader = http_reader_create(HTTP_RESPONSES);
    AUTO_BUF struct buf content = {0};
    struct error err;
    for (struct http_piece piece;
         (piece = http_read(reader, input.data, input.length, false, &err)).event != HTTP_READ_MORE;
         take_bytes(&input, piece.used)) {
        REQUIRE(piece.event != HTTP_READ_FAILED);
        if (piece.event == HTTP_READ_BODY)
            buf_append(&content, piece.body, piece.body_length);
        if (piece.event != HTTP_READ_END)
            continue;
        const char *type = http_get(http_reader_head(reader), "Content-Type") ?: "";
        EXPECT("files", streq(buf_text(&content), "hello"));
        EXPECT("filesystem", strstr(buf_text(&content), "\"/home/user/a\""));
        EXPECT("command", memmem(buf_text(&content), content.length, "\"pid\":7", strlen("\"pid\":7")));
        if (streq(type, "application/json"))
            require_json(bytes_of(&content));
        else if (streq(type, "application/connect+json"))
            require_envelopes(bytes_of(&content));
        buf_clear(&content);
    }
    http_reader_destroy(reader);
}

static void serve(void *context, struct exchange *exchange)
{
    if (streq(exchange_request(exchange)->method, "HEAD") || !e2b_call_serve(exchange))
        reply_bytes(exchange, 404, NULL, "", 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char key[] = "key";
    if (!server.http) {
        server.key = key;
        server.http = http_server_create(CLIENTS_MAX, serve, NULL);
    }
    size_t timers = timer_count;
    yard_open(); /* a signed URL is tried on each sandbox of the state folder */
    script_run((struct bytes){(const char *)data, size}, verbs, callee_verbs);

    callee_hang_up("");
    for (size_t i = 0; i < world.client_count; i++) {
        AUTO_BUF struct buf received = peer_finish(&world.clients[i]);
        check_responses(bytes_of(&received));
    }
    callee_hang_up("");
    pass_time(LONGEST_WAIT_MS);
    REQUIRE(timer_count == timers && http_server_counts(server.http)->connections == 0);
    buf_clear(&world.headers);
    buf_clear(&world.body);
    memset(&world, 0, sizeof(world));
    yard_close();
    return 0;
}
