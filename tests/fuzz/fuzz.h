/* What the fuzz targets share. docs/development.md tells how to write one. */
#pragma once

#include "lib/base/buf.h"
#include "lib/io/stream.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Parts an input that has several, such as the turns of two peers. */
#define NEXT_PART "\n==\n"

/* An invariant. Breaking it is a finding. */
#define REQUIRE(condition)                                                            \
    do {                                                                              \
        if (!(condition)) {                                                           \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                  \
        }                                                                             \
    } while (0)

struct expectation {
    const char *seed, *condition, *file;
    int line;
    bool met;
};

/*
 * Invariants hold for a parser that refuses everything too. This says what valid input must lead to: a replay
 * of the seed with that name fails unless it comes here, at least once with the condition true. The linker
 * gathers these for replay.c.
 */
#define EXPECT(seed, condition)                                                                          \
    do {                                                                                                 \
        static struct expectation expectation = {seed, #condition, __FILE__, __LINE__};                  \
        __attribute__((section("expectations"), used)) static struct expectation *listed = &expectation; \
        expectation.met |= (bool)(condition);                                                            \
    } while (0)

/* What is left of an input. */
struct bytes {
    const char *data;
    size_t length;
};

static inline struct bytes bytes_of(const struct buf *buf)
{
    return (struct bytes){buf_text(buf), buf->length};
}

static inline bool same_bytes(struct bytes one, struct bytes other)
{
    return one.length == other.length && (one.length == 0 || memcmp(one.data, other.data, one.length) == 0);
}

/* Up to `length` bytes from the front. */
static inline struct bytes take_bytes(struct bytes *input, size_t length)
{
    struct bytes taken = {input->data, MIN(length, input->length)};
    input->data += taken.length;
    input->length -= taken.length;
    return taken;
}

/* 0 once the input is used up. */
static inline uint8_t take_byte(struct bytes *input)
{
    return input->length ? (uint8_t)*take_bytes(input, 1).data : 0;
}

/* A number below `count` from one byte. A seed can spell it as a digit. */
static inline unsigned take_choice(struct bytes *input, unsigned count)
{
    return (uint8_t)(take_byte(input) - '0') % count;
}

/* What comes before the first `separator`, which is dropped; without one, everything. */
static inline struct bytes take_until(struct bytes *input, const char *separator)
{
    const char *end = memmem(input->data, input->length, separator, strlen(separator));
    struct bytes taken = take_bytes(input, end ? (size_t)(end - input->data) : input->length);
    take_bytes(input, strlen(separator));
    return taken;
}

/* A string to be freed, which ends early at a NUL. */
static inline char *text_of(struct bytes bytes)
{
    return xstrndup(bytes.data, bytes.length);
}

static inline char *take_line(struct bytes *input)
{
    return text_of(take_until(input, "\n"));
}

/* A copy to be freed, with nothing after it, so that ASan sees a parser that reads past its end. */
static inline char *exact_copy(struct bytes bytes)
{
    return memcpy(xmalloc(bytes.length), bytes.data, bytes.length);
}

/* A copy with `value` for each `mark`, for what a seed cannot know or the fuzzer cannot guess. */
static inline struct buf replaced(struct bytes input, const char *mark, const char *value)
{
    struct buf out = {0};
    while (input.length > 0) {
        struct bytes before = take_until(&input, mark);
        buf_append(&out, before.data, before.length);
        if (input.data > before.data + before.length)
            buf_append_text(&out, value);
    }
    return out;
}

/* Lets a small input reach large caps: "~*~", a byte N and a byte B become N * 512 of B, at most twice. */
static inline struct buf stretched(struct bytes input)
{
    struct buf out = {0};
    for (int i = 0; i < 2; i++) {
        struct bytes before = take_until(&input, "~*~");
        buf_append(&out, before.data, before.length);
        size_t length = take_byte(&input) * 512;
        memset(buf_reserve(&out, length), take_byte(&input), length);
        buf_commit(&out, length);
    }
    buf_append(&out, input.data, input.length);
    return out;
}

enum feeding {
    WHOLE,
    IN_PIECES
};

/* Pieces are mostly tiny, and grow with what is left. The same input is always cut in the same places. */
static inline struct bytes take_piece(struct bytes *input, enum feeding feeding)
{
    if (feeding == WHOLE || input->length == 0)
        return take_bytes(input, input->length);
    uint32_t mixed = ((uint32_t)input->length + (uint8_t)*input->data) * 2654435761U;
    return take_bytes(input, 1 + (mixed >> 8) % (mixed >> 31 ? 3 : 8 + input->length / 4));
}

/* `run` returns an account of what happened, which must not depend on how the input is cut. */
static inline void require_same_in_pieces(struct buf (*run)(struct bytes, enum feeding), struct bytes input)
{
    AUTO_BUF struct buf whole = run(input, WHOLE);
    AUTO_BUF struct buf in_pieces = run(input, IN_PIECES);
    REQUIRE(same_bytes(bytes_of(&whole), bytes_of(&in_pieces)));
}

static inline void do_nothing(void *context)
{
}

/* Runs callbacks until none is due. It never waits, so no deadline passes. */
static inline void settle(void)
{
    struct timer *timer = timer_new(do_nothing, NULL);
    timer_start(timer, 0);
    loop_turn();
    timer_destroy(timer);
}

/* The far end of a stream in memory. It keeps all that the code under test writes. */
struct peer {
    struct stream *stream;
    struct buf received;
};

static inline void peer_receive(void *context)
{
    struct peer *peer = context;
    const char *data;
    size_t length = stream_peek(peer->stream, &data);
    buf_append(&peer->received, data, length);
    stream_consume(peer->stream, length);
}

/* Returns the end for the code under test. */
static inline struct stream *peer_open(struct peer *peer)
{
    struct stream *near;
    *peer = (struct peer){0};
    stream_pair(&near, &peer->stream);
    stream_watch(peer->stream, peer_receive, peer);
    return near;
}

/* Lets the code under test deal with each piece before the next. */
static inline void peer_send(struct peer *peer, struct bytes input, enum feeding feeding)
{
    while (input.length > 0 && !stream_gone(peer->stream)) {
        struct bytes piece = take_piece(&input, feeding);
        stream_write(peer->stream, piece.data, piece.length);
        settle();
    }
}

/* Ends the output in good order, and hangs up once that is dealt with. Returns all that was received. */
static inline struct buf peer_finish(struct peer *peer)
{
    if (peer->stream) {
        stream_end(peer->stream);
        settle();
        stream_abort(TAKE(peer->stream));
        settle();
    }
    struct buf received = peer->received;
    peer->received = (struct buf){0};
    return received;
}
