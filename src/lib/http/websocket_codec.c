/* wslay does the frames. Joining them is done here, so that a large message is gathered only once. */
#include "lib/http/websocket_codec.h"

#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <wslay/wslay.h>

struct websocket_decoder {
    wslay_frame_context_ptr frames;
    enum websocket_role sender;
    size_t message_max;
    bool truncate;

    const char *input; /* only during a call */
    size_t input_length;
    uint64_t frame_left;
    enum websocket_kind kind; /* of the data message under way */
    struct buf data, control; /* a control frame may come between the fragments of a message */
    struct buf *delivered;
};

static wslay_frame_context_ptr frames_create(const struct wslay_frame_callbacks *callbacks, void *context)
{
    wslay_frame_context_ptr frames;
    if (wslay_frame_context_init(&frames, callbacks, context) != 0)
        abort(); /* out of memory */
    return frames;
}

static ssize_t append_output(const uint8_t *data, size_t length, int flags, void *context)
{
    buf_append(context, data, length);
    return (ssize_t)length;
}

static int make_mask(uint8_t *mask, size_t length, void *context)
{
    return getrandom(mask, length, 0) == (ssize_t)length ? 0 : -1;
}

void websocket_encode(struct buf *out, enum websocket_role sender, const struct websocket_message *message)
{
    static const struct wslay_frame_callbacks callbacks = {.send_callback = append_output,
                                                           .genmask_callback = make_mask};
    wslay_frame_context_ptr frames = frames_create(&callbacks, out);
    struct wslay_frame_iocb frame = {
        .fin = !message->is_unfinished,
        .opcode = message->kind,
        .mask = sender == WEBSOCKET_CLIENT,
        .payload_length = message->length,
        .data = (const uint8_t *)message->data,
        .data_length = message->length,
    };
    if (wslay_frame_send(frames, &frame) != (ssize_t)message->length)
        abort(); /* neither callback can fail */
    wslay_frame_context_free(frames);
}

static ssize_t take_input(uint8_t *into, size_t room, int flags, void *context)
{
    struct websocket_decoder *decoder = context;
    size_t length = MIN(room, decoder->input_length);
    if (length == 0)
        return -1;
    memcpy(into, decoder->input, length);
    decoder->input += length;
    decoder->input_length -= length;
    return (ssize_t)length;
}

struct websocket_decoder *websocket_decoder_create(enum websocket_role sender, size_t message_max,
                                                   bool truncate)
{
    static const struct wslay_frame_callbacks callbacks = {.recv_callback = take_input};
    struct websocket_decoder *decoder = NEW(struct websocket_decoder);
    decoder->frames = frames_create(&callbacks, decoder);
    decoder->sender = sender;
    decoder->message_max = message_max;
    decoder->truncate = truncate;
    return decoder;
}

void websocket_decoder_destroy(struct websocket_decoder *decoder)
{
    if (!decoder)
        return;
    wslay_frame_context_free(decoder->frames);
    buf_clear(&decoder->data);
    buf_clear(&decoder->control);
    free(decoder);
}

size_t websocket_decoder_held(const struct websocket_decoder *decoder)
{
    return decoder->data.length;
}

static int fail_malformed(struct error *err, const char *cause)
{
    return fail(err, ERR_INVALID_ARGUMENT, "a WebSocket frame %s", cause);
}

bool websocket_begins_frame(uint8_t byte)
{
    uint8_t opcode = byte & 0x0f;
    return opcode <= WEBSOCKET_BINARY || (opcode >= WEBSOCKET_CLOSE && opcode <= WEBSOCKET_PONG);
}

static int begin_frame(struct websocket_decoder *decoder, const struct wslay_frame_iocb *frame,
                       struct error *err)
{
    if (frame->rsv)
        return fail_malformed(err, "uses an extension that was not agreed");
    if ((frame->mask != 0) != (decoder->sender == WEBSOCKET_CLIENT))
        return fail_malformed(err, frame->mask ? "from a server is masked" : "from a client is not masked");
    if (!websocket_begins_frame(frame->opcode))
        return fail_malformed(err, "has an unknown opcode");
    if (!wslay_is_ctrl_frame(frame->opcode)) {
        if ((frame->opcode == WSLAY_CONTINUATION_FRAME) != (decoder->kind != WEBSOCKET_NONE))
            return fail_malformed(err, "is out of order");
        if (!decoder->truncate && frame->payload_length > decoder->message_max - decoder->data.length)
            return fail(err, ERR_TOO_LARGE, "a WebSocket message is over the limit of %zu bytes",
                        decoder->message_max);
        if (decoder->kind == WEBSOCKET_NONE)
            decoder->kind = frame->opcode;
    }
    decoder->frame_left = frame->payload_length;
    return 0;
}

int websocket_decode_part(struct websocket_decoder *decoder, const char **data, size_t *length,
                          struct websocket_message *part, bool *ends_frame, struct error *err)
{
    struct wslay_frame_iocb frame = {0};
    ssize_t got;
    decoder->input = *data;
    decoder->input_length = *length;
    while ((got = wslay_frame_recv(decoder->frames, &frame)) == WSLAY_ERR_WANT_READ &&
           decoder->input_length > 0)
        continue;
    *data = TAKE(decoder->input);
    *length = decoder->input_length;
    if (got < 0)
        return got == WSLAY_ERR_WANT_READ ? 0 : fail_malformed(err, "is malformed");
    if (decoder->frame_left == 0 && begin_frame(decoder, &frame, err) < 0)
        return -1;
    bool is_control = wslay_is_ctrl_frame(frame.opcode);
    decoder->frame_left -= frame.data_length;
    *ends_frame = decoder->frame_left == 0;
    *part = (struct websocket_message){is_control ? frame.opcode : decoder->kind, (const char *)frame.data,
                                       frame.data_length, !*ends_frame || !frame.fin};
    if (!is_control && !part->is_unfinished)
        decoder->kind = WEBSOCKET_NONE;
    return 1;
}

int websocket_decode(struct websocket_decoder *decoder, const char **data, size_t *length,
                     struct websocket_message *message, struct error *err)
{
    if (decoder->delivered)
        buf_clear(TAKE(decoder->delivered));
    int got;
    while ((got = websocket_decode_part(decoder, data, length, message, &(bool){0}, err)) > 0) {
        bool is_control = message->kind >= WEBSOCKET_CLOSE;
        struct buf *payload = is_control ? &decoder->control : &decoder->data;
        buf_append(payload, message->data,
                   is_control ? message->length
                              : MIN(message->length, decoder->message_max - payload->length));
        if (!message->is_unfinished) {
            *message = (struct websocket_message){message->kind, buf_text(payload), payload->length};
            decoder->delivered = payload;
            break;
        }
    }
    return got;
}
