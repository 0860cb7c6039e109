/* Replies from a secret's host. The input is a request, and then the server's bytes. */
#include "fuzz.h"

#include "confined/secrets/filters.h"
#include "lib/http/reader.h"

#define VALUE "s3cret/4f1c+9a7e"
#define PLACEHOLDER "hutch-api-0123456789abcdef"

enum {
    OUTPUT_MAX = 512 << 10 /* below what the filter holds, as the cuts decide where it stops doing so */
};

struct run {
    struct http_filter *filter;
    struct http_reader *reader;
    struct buf heads, body;
    bool is_head_held, switched, ended, failed;
};

/* As the forwarder does, after the first filter has added to the first `before` bytes. */
static void pass_to_range_filter(struct run *run, size_t before)
{
    struct http_filter *range = run->filter->next;
    if (run->is_head_held && !run->filter->holds_head && !run->failed) {
        run->failed = range->ops->head(range, http_reader_head(run->reader), &(struct error){0}) < 0;
        run->is_head_held = false;
    }
    AUTO_BUF struct buf piece = {0};
    buf_append(&piece, buf_text(&run->body) + before, run->body.length - before);
    range->ops->edit(range, &piece);
    buf_truncate(&run->body, before);
    buf_append(&run->body, piece.data, piece.length);
}

static void take_event(struct run *run, const struct http_piece *piece)
{
    const struct http_filter_ops *ops = run->filter->ops;
    struct http_head *head = http_reader_head(run->reader);
    struct error err;
    size_t before = run->body.length;
    if (piece->event == HTTP_READ_HEAD) {
        run->is_head_held = true;
        run->failed = ops->head(run->filter, head, &err) < 0;
    } else if (piece->event == HTTP_READ_BODY) {
        run->failed = ops->body(run->filter, piece->body, piece->body_length, &run->body, &err) < 0;
    } else if (piece->event == HTTP_READ_END || piece->event == HTTP_READ_UPGRADE) {
        run->switched = piece->event == HTTP_READ_UPGRADE;
        run->ended = head->status >= 200;
        run->failed = run->ended && ops->end(run->filter, true, &run->body, &err) < 0;
    } else if (piece->event != HTTP_READ_MORE) {
        run->failed = true;
    }
    pass_to_range_filter(run, before);
    if (piece->event == HTTP_READ_END || piece->event == HTTP_READ_UPGRADE)
        http_head_write(head, &run->heads);
}

static void feed(struct run *run, struct bytes bytes, bool last)
{
    while (!run->switched && !run->ended && !run->failed) {
        struct error err;
        size_t length = MIN(bytes.length, run->filter->piece_max ?: bytes.length);
        struct http_piece piece =
            http_read(run->reader, bytes.data, length, last && length == bytes.length, &err);
        take_bytes(&bytes, piece.used);
        take_event(run, &piece);
        run->failed |= run->filter->work > OUTPUT_MAX;
        if (piece.event == HTTP_READ_MORE && bytes.length == 0)
            return;
    }
    if (run->switched && !run->failed)
        run->failed = !run->filter->ops->switched(run->filter, bytes.data, bytes.length, last, &run->body);
}

static bool has(const struct buf *buf, const char *text)
{
    return memmem(buf_text(buf), buf->length, text, strlen(text));
}

static struct buf filter_reply(struct bytes input, enum feeding feeding, bool is_verified)
{
    struct mask_set *set = mask_set_create();
    struct http_reader *requests = http_reader_create(HTTP_REQUESTS);
    struct bytes request = take_until(&input, NEXT_PART);
    struct run run = {.reader = http_reader_create(HTTP_RESPONSES)};
    struct error err;
    mask_set_add(set, VALUE, PLACEHOLDER);
    if (http_read(requests, request.data, request.length, false, &err).event == HTTP_READ_HEAD) {
        struct origin origin = {.is_verified = is_verified, .masks = set};
        filter_range(&origin, http_reader_head(requests), &run.filter, &err);
        filter_mask(&origin, http_reader_head(requests), &run.filter, &err);
        while (input.length > 0)
            feed(&run, take_piece(&input, feeding), false);
        feed(&run, input, true);
        run.filter->next->ops->destroy(run.filter->next);
        run.filter->ops->destroy(run.filter);
    }
    REQUIRE(!has(&run.heads, VALUE) && (run.switched || !has(&run.body, VALUE)));
    if (is_verified) {
        EXPECT("text", run.ended && has(&run.heads, PLACEHOLDER) && has(&run.body, PLACEHOLDER));
        EXPECT("gzip", run.ended && has(&run.body, "bad: " PLACEHOLDER));
        EXPECT("range", run.ended && same_bytes(bytes_of(&run.body), (struct bytes){"tch-", 4}));
        EXPECT("websocket", run.switched && !run.failed && has(&run.body, PLACEHOLDER));
    }

    /* How much precedes a failure depends on the cuts, as does what an unknown protocol passes early. */
    struct buf account = {0};
    if (run.ended && !run.failed) {
        buf_append(&account, run.heads.data, run.heads.length);
        buf_append(&account, run.body.data, run.body.length);
    }
    buf_clear(&run.heads);
    buf_clear(&run.body);
    http_reader_destroy(run.reader);
    http_reader_destroy(requests);
    mask_set_destroy(set);
    return account;
}

static struct buf filter_verified(struct bytes input, enum feeding feeding)
{
    /* What is let go of an unverified reply depends on the cuts, so it has no account to compare. */
    struct buf unverified = filter_reply(input, feeding, false);
    buf_clear(&unverified);
    return filter_reply(input, feeding, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_same_in_pieces(filter_verified, (struct bytes){(const char *)data, size});
    return 0;
}
