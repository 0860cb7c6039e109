#include "confined/secrets/websocket_filter.h"

#include "lib/http/websocket_codec.h"

#include <sys/param.h>

enum {
    FINAL = 0x80,
    EXTENSIONS = 0x70,
    OPCODE = 0x0f,
    MASKED = 0x80,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
    CONTROL_MAX = 125,
    CLOSE_CODE_SIZE = 2,
    PAYLOAD_HELD_MAX = 64 << 10,
};

static bool has_known_opcode(uint8_t first)
{
    uint8_t opcode = first & OPCODE;
    return opcode <= WEBSOCKET_BINARY || (opcode >= WEBSOCKET_CLOSE && opcode <= WEBSOCKET_PONG);
}

static size_t length_bytes(uint8_t second)
{
    return second == LENGTH_64 ? 8 : second == LENGTH_16 ? 2 : 0;
}

static void write_frame(struct buf *out, uint8_t first, const struct buf *payload)
{
    uint64_t length = payload->length;
    uint8_t second = length > UINT16_MAX ? LENGTH_64 : (uint8_t)MIN(length, LENGTH_16);
    buf_append(out, (uint8_t[]){first, second}, 2);
    for (size_t i = length_bytes(second); i-- > 0;)
        buf_append(out, &(uint8_t){(uint8_t)(length >> 8 * i)}, 1);
    buf_append(out, payload->data, payload->length);
}

static bool begin_frame(struct websocket_filter *filter)
{
    const uint8_t *header = (const uint8_t *)filter->header.data;
    uint8_t opcode = header[0] & OPCODE;
    filter->in_payload = true;
    filter->left = length_bytes(header[1]) ? 0 : header[1];
    for (size_t i = 0; i < length_bytes(header[1]); i++)
        filter->left = filter->left << 8 | header[2 + i];
    if (opcode == WEBSOCKET_TEXT || opcode == WEBSOCKET_BINARY)
        filter->opcode = opcode;
    return has_known_opcode(header[0]) && !(header[0] & EXTENSIONS) && !(header[1] & MASKED) &&
           (opcode < WEBSOCKET_CLOSE || (filter->left <= CONTROL_MAX && (header[0] & FINAL)));
}

/* It may come between fragments, so it has a masker of its own. */
static void write_control(const struct websocket_filter *filter, uint8_t first, struct buf *out)
{
    const struct buf *payload = &filter->payload;
    size_t code = (first & OPCODE) == WEBSOCKET_CLOSE ? MIN(payload->length, CLOSE_CODE_SIZE) : 0;
    for (int attempt = 0;; attempt++) {
        struct masker masker = {filter->masker.set, filter->masker.is_unverified, attempt > 0};
        AUTO_BUF struct buf masked = {0};
        buf_append(&masked, payload->data, code);
        masker_feed(&masker, buf_text(payload) + code, payload->length - code, true, &masked);
        if (masked.length <= CONTROL_MAX) {
            write_frame(out, first, &masked);
            return;
        }
    }
}

static void write_data(struct websocket_filter *filter, bool is_final, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    masker_feed(&filter->masker, filter->payload.data, filter->payload.length, is_final, &masked);
    write_frame(out, (is_final ? FINAL : 0) | filter->opcode, &masked);
    filter->opcode = WEBSOCKET_NONE; /* a continuation */
}

static void pass_payload(struct websocket_filter *filter, struct buf *out)
{
    uint8_t first = (uint8_t)*filter->header.data;
    if (filter->left > 0 && filter->payload.length < PAYLOAD_HELD_MAX)
        return;
    if ((first & OPCODE) >= WEBSOCKET_CLOSE)
        write_control(filter, first, out);
    else
        write_data(filter, filter->left == 0 && (first & FINAL), out);
    buf_clear(&filter->payload);
    filter->in_payload = filter->left > 0;
    if (!filter->in_payload)
        buf_clear(&filter->header);
}

bool websocket_filter_feed(struct websocket_filter *filter, const char *data, size_t length, bool last,
                           struct buf *out)
{
    if (!filter->has_begun && length > 0 && !has_known_opcode((uint8_t)*data))
        filter->raw.masker.set = filter->masker.set;
    filter->has_begun |= length > 0;
    if (filter->raw.masker.set)
        return raw_filter_feed(&filter->raw, data, length, last, out);

    for (const char *end = data ? data + length : NULL; data != end;) {
        struct buf *header = &filter->header;
        if (!filter->in_payload) {
            buf_append(header, data++, 1);
            if (header->length < 2 || header->length < 2 + length_bytes((uint8_t)header->data[1]))
                continue;
            if (!begin_frame(filter))
                return false;
        }
        size_t size = MIN((size_t)(end - data), PAYLOAD_HELD_MAX - filter->payload.length);
        size = (size_t)MIN(filter->left, size);
        buf_append(&filter->payload, data, size);
        data += size;
        filter->left -= size;
        pass_payload(filter, out);
    }
    return true;
}

void websocket_filter_finish(struct websocket_filter *filter)
{
    masker_finish(&filter->masker);
    raw_filter_finish(&filter->raw);
    buf_clear(&filter->header);
    buf_clear(&filter->payload);
}
