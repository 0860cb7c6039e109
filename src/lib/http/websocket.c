#include "lib/http/websocket.h"

#include "lib/base/text.h"
#include "lib/http/await.h"

#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <sys/random.h>

enum {
    KEY_BYTES = 16
};

struct websocket {
    struct websocket_setup setup;
    enum websocket_role role;
    struct stream *stream;
    struct websocket_decoder *decoder;
    /* For a client, until the server has answered. */
    struct http_reader *handshake;
    struct websocket_key expected;
    struct buf early;

    bool paused, draining, closed, dispatching, destroyed;
};

static struct websocket_key answer_to(const char *key)
{
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"; /* RFC 6455, 1.3 */
    struct sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&hash);
    sha1_update(&hash, strlen(key), (const uint8_t *)key);
    sha1_update(&hash, strlen(suffix), (const uint8_t *)suffix);
    sha1_digest(&hash, sizeof(digest), digest);
    struct websocket_key answer = {0};
    base64_encode_raw(answer.text, sizeof(digest), digest);
    return answer;
}

struct websocket_key websocket_write_request(struct stream *stream, const char *host, const char *path)
{
    uint8_t random[KEY_BYTES];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        abort();
    struct websocket_key key = {0};
    base64_encode_raw(key.text, sizeof(random), random);
    AUTO_FREE char *request =
        xasprintf("GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                  "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n\r\n",
                  path, host, key.text);
    stream_write_text(stream, request);
    return answer_to(key.text);
}

int websocket_check_response(const struct http_head *response, const struct websocket_key *expected,
                             struct error *err)
{
    if (response->status != 101)
        return fail(err, ERR_UNAVAILABLE, "the WebSocket was refused with status %d", response->status);
    if (!streq(http_get(response, "Sec-WebSocket-Accept") ?: "", expected->text))
        return fail(err, ERR_UNAVAILABLE, "the WebSocket handshake got a wrong answer");
    return 0;
}

int websocket_check_request(const struct http_head *request, struct websocket_key *answer, struct error *err)
{
    const char *key = http_get(request, "Sec-WebSocket-Key") ?: "";
    if (!streq(request->method, "GET") || !request->upgrade ||
        !http_has_token(request, "Upgrade", "websocket"))
        return fail(err, ERR_INVALID_ARGUMENT, "this URL takes only WebSocket connections");
    if (!http_has_token(request, "Sec-WebSocket-Version", "13") ||
        strlen(key) != BASE64_ENCODE_RAW_LENGTH(KEY_BYTES))
        return fail(err, ERR_INVALID_ARGUMENT, "a WebSocket handshake needs version 13 and a 16-byte key");
    *answer = answer_to(key);
    return 0;
}

void websocket_write_response(struct stream *stream, const struct websocket_key *answer)
{
    AUTO_FREE char *response = xasprintf("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                                         "Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
                                         answer->text);
    stream_write_text(stream, response);
}

void websocket_write(struct stream *stream, enum websocket_role sender,
                     const struct websocket_message *message)
{
    AUTO_BUF struct buf frame = {0};
    websocket_encode(&frame, sender, message);
    stream_write(stream, frame.data, frame.length);
}

void websocket_send(struct websocket *websocket, enum websocket_kind kind, const char *data, size_t length)
{
    struct websocket_message message = {kind, data, length};
    if (websocket->handshake)
        websocket_encode(&websocket->early, websocket->role, &message);
    else
        websocket_write(websocket->stream, websocket->role, &message);
    websocket->draining = websocket_queued(websocket) > 0;
}

size_t websocket_queued(const struct websocket *websocket)
{
    return websocket->early.length + stream_queued(websocket->stream);
}

void websocket_pause(struct websocket *websocket, bool paused)
{
    if (websocket->paused && !paused)
        stream_wake(websocket->stream);
    websocket->paused = paused;
}

void websocket_destroy(struct websocket *websocket)
{
    if (!websocket)
        return;
    websocket->destroyed = true;
    if (websocket->dispatching)
        return;
    websocket_send(websocket, WEBSOCKET_CLOSE, "", 0);
    stream_close(websocket->stream);
    websocket_decoder_destroy(websocket->decoder);
    http_reader_destroy(websocket->handshake);
    buf_clear(&websocket->early);
    free(websocket);
}

static int read_handshake(struct websocket *websocket, struct error *err)
{
    int got = http_await_head(websocket->handshake, websocket->stream, err);
    if (got <= 0)
        return got;
    if (websocket_check_response(http_reader_head(websocket->handshake), &websocket->expected, err) < 0)
        return -1;
    http_reader_destroy(TAKE(websocket->handshake));
    stream_write(websocket->stream, websocket->early.data, websocket->early.length);
    buf_clear(&websocket->early);
    stream_wake(websocket->stream);
    return 0;
}

static int read_messages(struct websocket *websocket, struct error *err)
{
    while (!websocket->paused && !websocket->destroyed) {
        const char *data;
        size_t length = stream_peek(websocket->stream, &data), left = length;
        struct websocket_message message;
        int got = websocket_decode(websocket->decoder, &data, &left, &message, err);
        stream_consume(websocket->stream, length - left);
        if (got < 0 || (got == 0 && !stream_ended(websocket->stream)))
            return got;
        if (got == 0 || message.kind == WEBSOCKET_CLOSE)
            return fail(err, ERR_UNAVAILABLE, "the WebSocket was closed");
        if (message.kind == WEBSOCKET_TEXT || message.kind == WEBSOCKET_BINARY)
            websocket->setup.message(websocket->setup.context, &message);
        else if (message.kind == WEBSOCKET_PING && stream_room(websocket->stream) > 0)
            websocket_send(websocket, WEBSOCKET_PONG, message.data, message.length);
    }
    return 0;
}

static void on_change(void *context)
{
    struct websocket *websocket = context;
    struct error err;
    if (websocket->closed)
        return;
    websocket->dispatching = true;
    if ((websocket->handshake ? read_handshake : read_messages)(websocket, &err) < 0) {
        websocket->closed = true;
        websocket->setup.closed(websocket->setup.context, &err);
    } else if (!websocket->destroyed && websocket->draining && websocket_queued(websocket) == 0) {
        websocket->draining = false;
        if (websocket->setup.drained)
            websocket->setup.drained(websocket->setup.context);
    }
    websocket->dispatching = false;
    if (websocket->destroyed)
        websocket_destroy(websocket);
}

static struct websocket *create(struct stream *stream, enum websocket_role role,
                                const struct websocket_setup *setup)
{
    struct websocket *websocket = NEW(struct websocket);
    enum websocket_role peer = role == WEBSOCKET_CLIENT ? WEBSOCKET_SERVER : WEBSOCKET_CLIENT;
    websocket->setup = *setup;
    websocket->role = role;
    websocket->stream = stream;
    websocket->decoder = websocket_decoder_create(peer, setup->message_max, setup->truncate);
    stream_watch(stream, on_change, websocket);
    return websocket;
}

struct websocket *websocket_connect(struct stream *stream, const char *host, const char *path,
                                    const struct websocket_setup *setup)
{
    struct websocket *websocket = create(stream, WEBSOCKET_CLIENT, setup);
    websocket->handshake = http_reader_create(HTTP_RESPONSES);
    websocket->expected = websocket_write_request(stream, host, path);
    return websocket;
}

struct websocket *websocket_accept(struct stream *stream, const struct websocket_key *answer,
                                   const struct websocket_setup *setup)
{
    websocket_write_response(stream, answer);
    return create(stream, WEBSOCKET_SERVER, setup);
}
