#include "confined/secrets/websocket_filter.h"

#include <sys/param.h>

enum {
    CONTROL_MAX = 125,
    CLOSE_CODE_SIZE = 2,
    PAYLOAD_HELD_MAX = 64 << 10,
};

/* It may come between fragments, so it has a masker of its own. If it grows too long, it keeps its length. */
static void write_control(struct websocket_filter *filter, enum websocket_kind kind, struct buf *out)
{
    struct buf *payload = &filter->payload;
    size_t code = kind == WEBSOCKET_CLOSE ? MIN(payload->length, CLOSE_CODE_SIZE) : 0;
    for (int attempt = 0;; attempt++) {
        struct masker masker = {filter->masker.set, filter->masker.is_unverified, attempt > 0};
        AUTO_BUF struct buf masked = {0};
        buf_append(&masked, payload->data, code);
        masker_feed(&masker, buf_text(payload) + code, payload->length - code, true, &masked);
        if (masked.length <= CONTROL_MAX) {
            websocket_encode(out, WEBSOCKET_SERVER,
                             &(struct websocket_message){kind, masked.data, masked.length});
            buf_clear(payload);
            return;
        }
    }
}

static void write_data(struct websocket_filter *filter, struct websocket_message frame, struct buf *out)
{
    AUTO_BUF struct buf masked = {0};
    size_t length = MIN(filter->payload.length, PAYLOAD_HELD_MAX);
    bool is_final = !frame.is_unfinished && length == filter->payload.length;
    masker_feed(&filter->masker, filter->payload.data, length, is_final, &masked);
    buf_consume(&filter->payload, length);
    frame = (struct websocket_message){filter->is_continued ? WEBSOCKET_NONE : frame.kind, masked.data,
                                       masked.length, !is_final};
    websocket_encode(out, WEBSOCKET_SERVER, &frame);
    filter->is_continued = !is_final;
}

bool websocket_filter_feed(struct websocket_filter *filter, const char *data, size_t length, bool last,
                           struct buf *out)
{
    if (!filter->decoder && length > 0 && !websocket_begins_frame((uint8_t)*data))
        filter->raw.masker.set = filter->masker.set;
    if (filter->raw.masker.set)
        return raw_filter_feed(&filter->raw, data, length, last, out);
    if (length == 0)
        return true;
    filter->decoder = filter->decoder ?: websocket_decoder_create(WEBSOCKET_SERVER, SIZE_MAX, false);
    struct websocket_message part;
    bool ends_frame;
    int got;
    while ((got = websocket_decode_part(filter->decoder, &data, &length, &part, &ends_frame, IGNORE_ERROR)) >
           0) {
        buf_append(&filter->payload, part.data, part.length);
        while (filter->payload.length > PAYLOAD_HELD_MAX)
            write_data(filter, part, out);
        if (ends_frame && part.kind >= WEBSOCKET_CLOSE)
            write_control(filter, part.kind, out);
        else if (ends_frame)
            write_data(filter, part, out);
    }
    return got == 0;
}

void websocket_filter_finish(struct websocket_filter *filter)
{
    masker_finish(&filter->masker);
    masker_finish(&filter->raw.masker);
    websocket_decoder_destroy(filter->decoder);
    buf_clear(&filter->payload);
}
