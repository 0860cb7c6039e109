/* WebSocket frames from either role, against a plain reading of RFC 6455, and whole connections. */
#include "fuzz.h"

#include "lib/base/text.h"
#include "lib/http/reader.h"
#include "lib/http/websocket.h"

/* In a server's answer, this stands for the right Sec-WebSocket-Accept. */
#define ACCEPT "@ACCEPT@"

struct limits {
    enum websocket_role sender;
    size_t message_max;
    bool truncate;
};

static void note(struct buf *log, const struct websocket_message *message)
{
    buf_append(log, &message->kind, sizeof(message->kind));
    buf_append(log, &message->length, sizeof(message->length));
    buf_append(log, message->data, message->length);
}

struct frame {
    bool is_last, is_masked;
    unsigned opcode;
    struct buf payload;
};

/* False if the frame is cut short or malformed. */
static bool read_frame(struct bytes *input, struct frame *frame)
{
    if (input->length < 2)
        return false;
    uint8_t first = take_byte(input), second = take_byte(input);
    *frame = (struct frame){first & 0x80, second & 0x80, first & 0xf};
    uint64_t length = second & 0x7f;
    size_t extra = length == 127 ? 8 : length == 126 ? 2 : 0, mask_size = frame->is_masked ? 4 : 0;
    if (input->length < extra + mask_size)
        return false;
    for (size_t i = 0; i < extra; i++)
        length = (i ? length << 8 : 0) | take_byte(input);
    struct bytes mask = take_bytes(input, mask_size);
    bool is_shortest = extra == 0 || length >= (extra == 2 ? 126 : 65536);
    if (first & 0x70 || !is_shortest || length > input->length)
        return false;
    buf_append(&frame->payload, take_bytes(input, length).data, length);
    for (size_t i = 0; frame->is_masked && i < length; i++)
        frame->payload.data[i] ^= mask.data[i % 4];
    return true;
}

/* The messages before the first fault. With `as_owner`, the text and binary ones before any close. */
static struct buf expect(struct bytes input, const struct limits *limits, bool as_owner)
{
    struct buf log = {0};
    AUTO_BUF struct buf data = {0};
    enum websocket_kind kind = WEBSOCKET_NONE;
    for (struct frame frame; read_frame(&input, &frame);) {
        AUTO_BUF struct buf payload = frame.payload;
        if (frame.is_masked != (limits->sender == WEBSOCKET_CLIENT) || frame.opcode % 8 > 2)
            break;
        if (frame.opcode >= WEBSOCKET_CLOSE) {
            if (!frame.is_last || payload.length > 125 || (as_owner && frame.opcode == WEBSOCKET_CLOSE))
                break;
            if (!as_owner)
                note(&log, &(struct websocket_message){frame.opcode, payload.data, payload.length});
            continue;
        }
        buf_append(&data, payload.data, payload.length);
        if ((frame.opcode == 0) == (kind == WEBSOCKET_NONE) ||
            (data.length > limits->message_max && !limits->truncate))
            break;
        kind = kind ?: frame.opcode;
        if (frame.is_last) {
            note(&log, &(struct websocket_message){kind, data.data, MIN(data.length, limits->message_max)});
            kind = WEBSOCKET_NONE;
            buf_clear(&data);
        }
    }
    return log;
}

static void check_codec(struct bytes input, const struct limits *limits, enum feeding feeding)
{
    AUTO_BUF struct buf expected = expect(input, limits, false);
    AUTO_BUF struct buf log = {0};
    AUTO_BUF struct buf encoded = {0};
    struct websocket_decoder *decoder =
        websocket_decoder_create(limits->sender, limits->message_max, limits->truncate);
    for (int got = 0; got == 0 && input.length > 0;) {
        struct bytes piece = take_piece(&input, feeding);
        struct websocket_message message;
        struct error err;
        while ((got = websocket_decode(decoder, &piece.data, &piece.length, &message, &err)) > 0) {
            REQUIRE(message.data[message.length] == '\0');
            EXPECT("client-frames", streq(message.data, "hello there"));
            EXPECT("server-frames", streq(message.data, "hello there"));
            EXPECT("length-of-64-bits", message.length == 1 << 16);
            note(&log, &message);
            websocket_encode(&encoded, limits->sender, &message);
        }
        REQUIRE(got < 0 || piece.length == 0);
        REQUIRE(websocket_decoder_held(decoder) <= limits->message_max);
    }
    websocket_decoder_destroy(decoder);
    REQUIRE(same_bytes(bytes_of(&log), bytes_of(&expected)));
    AUTO_BUF struct buf again = expect(bytes_of(&encoded), limits, false);
    REQUIRE(same_bytes(bytes_of(&log), bytes_of(&again)));
}

struct owner {
    struct websocket *websocket; /* NULL once closed */
    struct buf log;
};

static void on_message(void *context, const struct websocket_message *message)
{
    struct owner *owner = context;
    REQUIRE(owner->websocket);
    note(&owner->log, message);
    websocket_send(owner->websocket, message->kind, message->data, message->length);
}

static void on_closed(void *context, const struct error *why)
{
    struct owner *owner = context;
    REQUIRE(owner->websocket && *why->message);
    websocket_destroy(TAKE(owner->websocket));
}

/* Takes a head from the front. NULL if there is none; else it lasts as long as the reader. */
static struct http_head *take_head(struct http_reader *reader, struct bytes *input)
{
    struct error err;
    struct http_piece piece = http_read(reader, input->data, input->length, false, &err);
    take_bytes(input, piece.used);
    return piece.event == HTTP_READ_HEAD ? http_reader_head(reader) : NULL;
}

static bool take_request(struct bytes *input, struct websocket_key *answer)
{
    struct error err;
    struct http_reader *reader = http_reader_create(HTTP_REQUESTS);
    struct http_head *head = take_head(reader, input);
    bool is_accepted = head && websocket_check_request(head, answer, &err) == 0;
    REQUIRE(!is_accepted || (head->framing == HTTP_BODY_NONE && streq(head->method, "GET")));
    http_reader_destroy(reader);
    return is_accepted;
}

static bool take_response(struct bytes *input, const struct websocket_key *answer)
{
    struct http_reader *reader = http_reader_create(HTTP_RESPONSES);
    struct http_head *head = take_head(reader, input);
    bool is_accepted =
        head && head->status == 101 && streq(http_get(head, "Sec-WebSocket-Accept") ?: "", answer->text);
    http_reader_destroy(reader);
    return is_accepted;
}

/* The input is a handshake and then frames. The owner echoes, so the peer must get its messages back. */
static void check_connection(struct bytes input, const struct limits *limits, enum feeding feeding)
{
    bool we_serve = limits->sender == WEBSOCKET_CLIENT;
    struct websocket_key answer;
    if (we_serve && !take_request(&input, &answer))
        return;
    struct owner owner = {0};
    struct peer peer;
    struct websocket_setup setup = {limits->message_max, limits->truncate, on_message, .closed = on_closed,
                                    .context = &owner};
    owner.websocket = we_serve ? websocket_accept(peer_open(&peer), &answer, &setup)
                               : websocket_connect(peer_open(&peer), "localhost", "/", &setup);
    settle();
    struct bytes greeting = bytes_of(&peer.received);
    REQUIRE(we_serve ? take_response(&greeting, &answer) : take_request(&greeting, &answer));
    buf_clear(&peer.received);

    AUTO_BUF struct buf sent = replaced(input, ACCEPT, answer.text);
    peer_send(&peer, bytes_of(&sent), feeding);
    AUTO_BUF struct buf received = peer_finish(&peer);
    REQUIRE(!owner.websocket);

    struct bytes frames = bytes_of(&sent);
    AUTO_BUF struct buf log = owner.log;
    AUTO_BUF struct buf expected =
        we_serve || take_response(&frames, &answer) ? expect(frames, limits, true) : (struct buf){0};
    AUTO_BUF struct buf echoed =
        expect(bytes_of(&received),
               &(struct limits){we_serve ? WEBSOCKET_SERVER : WEBSOCKET_CLIENT, SIZE_MAX}, true);
    REQUIRE(same_bytes(bytes_of(&log), bytes_of(&expected)));
    REQUIRE(same_bytes(bytes_of(&log), bytes_of(&echoed)));
    EXPECT("client-connects", echoed.length > 0);
    EXPECT("server-accepts", echoed.length > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf whole = stretched((struct bytes){(const char *)data, size});
    struct bytes input = bytes_of(&whole);
    unsigned choice = take_choice(&input, 4), limit = take_choice(&input, 3);
    struct limits limits = {choice % 2 ? WEBSOCKET_SERVER : WEBSOCKET_CLIENT, limit ? 16 : 1 << 17,
                            limit == 2};
    for (enum feeding feeding = WHOLE; feeding <= IN_PIECES; feeding++)
        (choice < 2 ? check_codec : check_connection)(input, &limits, feeding);
    return 0;
}
