/* Reading bytes as a list of HTTP messages, for targets that compare what went in with what came out. */
#pragma once

#include "fuzz.h"

#include "lib/base/text.h"
#include "lib/http/reader.h"

enum {
    MESSAGES_MAX = 16
};

struct message {
    struct http_head head;
    struct buf body;
    bool is_whole;
};

struct messages {
    struct message items[MESSAGES_MAX];
    size_t count;
    /* What stopped the reading. After MORE or END, nothing was wrong. */
    enum http_event last;
    struct error err;
};

static inline void messages_clear(struct messages *messages)
{
    for (size_t i = 0; i < messages->count; i++) {
        http_head_clear(&messages->items[i].head);
        buf_clear(&messages->items[i].body);
    }
    messages->count = 0;
}

#define AUTO_MESSAGES __attribute__((cleanup(messages_clear)))

static inline struct http_head copy_head(const struct http_head *head)
{
    struct http_head copy = *head;
    copy.method = head->method ? xstrdup(head->method) : NULL;
    copy.target = head->target ? xstrdup(head->target) : NULL;
    copy.reason = head->reason ? xstrdup(head->reason) : NULL;
    copy.headers = NULL;
    copy.header_count = 0;
    for (size_t i = 0; i < head->header_count; i++)
        http_add(&copy, head->headers[i].name, head->headers[i].value);
    return copy;
}

static inline bool same_head(const struct http_head *one, const struct http_head *other)
{
    bool same = streq(one->method ?: "", other->method ?: "") &&
                streq(one->target ?: "", other->target ?: "") && one->status == other->status &&
                one->header_count == other->header_count && one->framing == other->framing &&
                one->body_length == other->body_length;
    for (size_t i = 0; same && i < one->header_count; i++)
        same = streq(one->headers[i].name, other->headers[i].name) &&
               streq(one->headers[i].value, other->headers[i].value);
    return same;
}

static inline bool begins_with(const struct buf *whole, const struct buf *start)
{
    return start->length <= whole->length && memcmp(buf_text(whole), buf_text(start), start->length) == 0;
}

/* A reading that is only cut short ends with HTTP_READ_MORE. `asked` is what responses answer, or NULL. */
static inline struct messages read_messages(struct bytes input, enum http_kind kind, enum feeding feeding,
                                            const struct messages *asked)
{
    struct messages read = {0};
    struct http_reader *reader = http_reader_create(kind);
    struct bytes piece = take_piece(&input, feeding);
    for (size_t answered = 0;;) {
        http_reader_expect_no_body(reader, asked && answered < asked->count &&
                                               streq(asked->items[answered].head.method, "HEAD"));
        struct http_piece got = http_read(reader, piece.data, piece.length, false, &read.err);
        REQUIRE(got.used <= piece.length && (got.event != HTTP_READ_MORE || got.used == piece.length));
        take_bytes(&piece, got.used);
        read.last = got.event;
        if (got.event == HTTP_READ_HEAD) {
            read.items[read.count++].head = copy_head(http_reader_head(reader));
        } else if (got.event == HTTP_READ_BODY) {
            REQUIRE(got.body_length > 0 && got.body + got.body_length == piece.data);
            buf_append(&read.items[read.count - 1].body, got.body, got.body_length);
        } else if (got.event == HTTP_READ_END || got.event == HTTP_READ_UPGRADE) {
            struct message *message = &read.items[read.count - 1];
            message->is_whole = true;
            answered += message->head.status >= 200;
            if (read.count == MESSAGES_MAX || message->head.status == 101)
                break;
        } else if (got.event == HTTP_READ_FAILED || input.length == 0) {
            break;
        } else {
            piece = take_piece(&input, feeding);
        }
    }
    http_reader_destroy(reader);
    return read;
}
