/* The guest stream: a mux that hears hostile frames, and two that talk while a script uses their channels. */
#include "fuzz.h"

#include "lib/io/mux_internal.h"

enum {
    CALLS_MAX = 16,
    JSON_MAX = 4096,
    WINDOW_MAX = 512 << 10,
    WRITTEN_MAX = 2 << 20, /* for each input */
    PATTERN_PERIOD = 251,
};

struct end {
    struct stream *stream;
    size_t written, read;
    bool is_ended;
};

/* One side's part in a channel. */
struct call {
    struct channel *channel; /* NULL once it has ended */
    bool is_ours;
    struct end ends[LANE_COUNT];
};

struct side {
    struct mux *mux;
    struct call calls[CALLS_MAX];
    struct side *other; /* NULL if that is the hostile one */
};

static struct side sides[2];
static size_t next_call, all_written;

/* What every lane carries, from `offset` on. */
static const char *pattern_from(size_t offset)
{
    static char pattern[WINDOW_MAX + PATTERN_PERIOD];
    if (!pattern[1])
        for (size_t i = 0; i < sizeof(pattern); i++)
            pattern[i] = (char)(i % PATTERN_PERIOD);
    return pattern + offset % PATTERN_PERIOD;
}

static void write_to(struct end *end, size_t length)
{
    if (!end->stream || end->is_ended || all_written + length > WRITTEN_MAX)
        return;
    stream_write(end->stream, pattern_from(end->written), length);
    end->written += length;
    all_written += length;
}

/* `far` is NULL for a hostile sender. Returns whether there was anything to read. */
static bool read_from(struct end *end, const struct end *far)
{
    const char *data;
    size_t length = end->stream ? stream_peek(end->stream, &data) : 0;
    REQUIRE(length <= WINDOW_MAX);
    if (length > 0) {
        REQUIRE(!far || memcmp(data, pattern_from(end->read), length) == 0);
        end->read += length;
        stream_consume(end->stream, length);
    }
    REQUIRE(!far || end->read <= far->written);
    EXPECT("bulk-copy", end->read > WINDOW_MAX);
    return length > 0;
}

static void on_message(void *context, json_t *message)
{
    struct call *call = context;
    REQUIRE(call->channel && json_is_object(message));
    EXPECT("answer-with-data", json_get_integer(message, "pid", 0) == 7);
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    REQUIRE(TAKE(call->channel));
    REQUIRE(err ? !result : json_is_object(result) && call->is_ours);
    EXPECT("answer-with-data", result);
    EXPECT("error-answer", err && err->code == ERR_DENIED);
}

static void begin(struct call *call, struct channel *channel, bool is_ours, unsigned lanes)
{
    *call = (struct call){channel, is_ours};
    channel_watch(channel, on_message, on_done, call);
    for (int i = 0; i < LANE_COUNT; i++)
        call->ends[i].stream = lanes >> i & 1 ? channel_lane(channel, i) : NULL;
}

static void open_call(struct side *side, unsigned lanes)
{
    if (next_call == CALLS_MAX)
        return;
    json_t *request = json_pack("{si si}", "call", (int)next_call, "lanes", (int)lanes);
    begin(&side->calls[next_call++], channel_open(side->mux, request), true, lanes >> 2);
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    struct side *side = context;
    REQUIRE(json_is_object(request));
    EXPECT("peer-asks-and-cancels", json_get_integer(request, "lanes", 0) == 1);
    size_t index = side->other ? (size_t)json_get_integer(request, "call", -1) : next_call;
    if (index == CALLS_MAX) {
        channel_reply(channel, NULL);
        return;
    }
    next_call += !side->other;
    begin(&side->calls[index], channel, false, (unsigned)json_get_integer(request, "lanes", 3));
    if (!side->other)
        write_to(&side->calls[index].ends[LANE_MAIN], 40000);
}

static void on_closed(void *context, const struct error *why)
{
    struct side *side = context;
    /* One of ours never breaks the protocol. */
    REQUIRE(side->mux && (!side->other || !side->other->mux));
    mux_destroy(TAKE(side->mux));
}

static void start(struct side *side, struct stream *stream, enum mux_side role, struct side *other)
{
    *side = (struct side){.other = other};
    side->mux = mux_create(stream, &(struct mux_setup){role, JSON_MAX, on_request, on_closed, side});
}

/* Every channel must be reported done. LeakSanitizer sees to the rest. */
static void finish(struct side *side)
{
    mux_destroy(TAKE(side->mux));
    settle();
    FOR_EACH(call, side->calls) {
        REQUIRE(!call->channel);
        FOR_EACH(end, call->ends) {
            REQUIRE(!end->stream || (stream_ending(end->stream) && stream_gone(end->stream)));
            stream_close(TAKE(end->stream));
        }
    }
}

static void act(struct side *side, unsigned action, unsigned place, unsigned amount)
{
    size_t index = place / 2 % CALLS_MAX;
    struct call *call = &side->calls[index];
    struct end *end = &call->ends[place % 2];
    struct error err;
    if (action == 0) {
        open_call(side, amount);
    } else if (action == 1) {
        write_to(end, amount * amount * 8);
    } else if (action == 2) {
        read_from(end, side->other ? &side->other->calls[index].ends[place % 2] : NULL);
    } else if (action == 3 && end->stream) {
        stream_end(end->stream);
        end->is_ended = true;
    } else if (action == 4) {
        (amount % 2 ? stream_abort : stream_close)(TAKE(end->stream));
    } else if (action == 5 && call->channel) {
        channel_send(call->channel, json_object());
    } else if (action == 6 && call->channel && call->is_ours) {
        channel_cancel(TAKE(call->channel));
    } else if (action == 6 && call->channel) {
        fail(&err, ERR_DENIED, "refused");
        channel_answer(TAKE(call->channel), NULL, amount % 2 ? &err : NULL);
    } else if (action == 7 && call->channel && call->is_ours) {
        channel_deadline(call->channel, 0);
    } else if (action == 8) {
        settle();
    }
}

/* Four bytes a step: the side, the action, the call and its lane, and an amount. */
static void run_script(struct bytes script, unsigned side_count)
{
    while (script.length > 0) {
        unsigned side = take_choice(&script, side_count), action = take_choice(&script, 9);
        unsigned place = take_choice(&script, 2 * CALLS_MAX);
        act(&sides[side], action, place, take_byte(&script));
    }
}

/* Once everything is read, a lane that is sound at both ends, or ended in good order, has lost nothing. */
static void check_delivery(void)
{
    for (bool moved = true; moved;) {
        settle();
        moved = false;
        for (size_t i = 0; i < 2 * CALLS_MAX * LANE_COUNT; i++) {
            struct end *end = &sides[i % 2].calls[i / 4].ends[i / 2 % 2];
            const struct end *far = &sides[!(i % 2)].calls[i / 4].ends[i / 2 % 2];
            if (read_from(end, far))
                moved = true;
            else if (end->stream && stream_ended(end->stream) && !stream_error(end->stream))
                REQUIRE(end->read == far->written);
        }
    }
    for (size_t i = 0; i < 2 * CALLS_MAX * LANE_COUNT; i++) {
        const struct end *end = &sides[i % 2].calls[i / 4].ends[i / 2 % 2];
        const struct end *far = &sides[!(i % 2)].calls[i / 4].ends[i / 2 % 2];
        REQUIRE(!end->stream || stream_ending(end->stream) || end->read == far->written);
    }
}

static void talk(struct bytes script)
{
    struct stream *one, *other;
    stream_pair(&one, &other);
    start(&sides[0], one, MUX_CALLER, &sides[1]);
    start(&sides[1], other, MUX_CALLEE, &sides[0]);
    run_script(script, 2);
    check_delivery();
    finish(&sides[0]);
    finish(&sides[1]);
}

/* What we send stays well framed, whatever we hear. A break may cut the last frame short. */
static void check_frames(struct bytes sent)
{
    struct frame frame;
    for (bool is_first = true; sent.length >= sizeof(frame); is_first = false) {
        memcpy(&frame, take_bytes(&sent, sizeof(frame)).data, sizeof(frame));
        REQUIRE(frame.type >= FRAME_VERSION && frame.type <= FRAME_RESET && frame.lane < LANE_COUNT);
        REQUIRE(!frame.zero && is_first == (frame.type == FRAME_VERSION));
        if ((frame.type >= FRAME_OPEN && frame.type <= FRAME_ERROR) || frame.type == FRAME_DATA)
            take_bytes(&sent, le32toh(frame.value));
    }
}

/* The input is a script for our side and the peer's bytes, in turns. */
static void listen_to(struct bytes input, enum feeding feeding)
{
    AUTO_BUF struct buf whole = stretched(input);
    struct peer peer;
    start(&sides[0], peer_open(&peer), MUX_CALLER, NULL);
    for (input = bytes_of(&whole); input.length > 0;) {
        run_script(take_until(&input, NEXT_PART), 1);
        peer_send(&peer, take_until(&input, NEXT_PART), feeding);
    }
    AUTO_BUF struct buf sent = peer_finish(&peer);
    REQUIRE(!sides[0].mux);
    finish(&sides[0]);
    check_frames(bytes_of(&sent));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size};
    unsigned choice = take_choice(&input, 3);
    next_call = all_written = 0;
    if (choice == 2)
        talk(input);
    else
        listen_to(input, choice ? IN_PIECES : WHOLE);
    settle();
    return 0;
}
