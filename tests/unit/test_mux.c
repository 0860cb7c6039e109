/* Properties of streams, relays and the mux, over seeded random traffic. */
#include "turning.h"

#include "lib/io/mux_internal.h"
#include "lib/io/relay.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

static void socket_streams(struct stream **a, struct stream **b)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *a = stream_from_fd(ends[0]);
    *b = stream_from_fd(ends[1]);
}

/* Writes the pattern and checks what it reads against it, both in random pieces. */
struct talker {
    struct stream *stream;
    size_t to_send, sent, received;
    bool deaf;
};

static void talk(void *context)
{
    struct talker *talker = context;
    static char piece[1 << 17];
    size_t length = random_size(17);
    length = MIN(length, talker->to_send - talker->sent);
    if (length > 0 && stream_room(talker->stream) > 0) {
        for (size_t i = 0; i < length; i++)
            piece[i] = pattern_at(talker->sent++);
        size_t head = random_below(length);
        stream_write_two(talker->stream, piece, head, piece + head, length - head);
        stream_wake(talker->stream);
    }
    if (talker->sent == talker->to_send)
        stream_end(talker->stream);

    const char *data;
    size_t waiting = stream_peek(talker->stream, &data);
    assert_in_range(waiting, 0, 1 << 20);
    if (talker->deaf || waiting == 0)
        return;
    length = random_size(18);
    length = MIN(length, waiting);
    for (size_t i = 0; i < length; i++)
        if (data[i] != pattern_at(talker->received++))
            fail_msg("byte %zu is wrong", talker->received - 1);
    stream_consume(talker->stream, length);
    stream_wake(talker->stream);
}

static void start_talking(struct talker *talker, struct stream *stream, size_t to_send)
{
    *talker = (struct talker){stream, to_send};
    stream_watch(stream, talk, talker);
}

static void finish_talking(struct talker pair[2])
{
    TURN_UNTIL(stream_ended(pair[0].stream) && stream_ended(pair[1].stream));
    for (int i = 0; i < 2; i++) {
        assert_null(stream_error(pair[i].stream));
        assert_int_equal(pair[i].received, pair[!i].to_send);
        stream_close(pair[i].stream);
    }
}

static void note_relayed(void *context)
{
    *(bool *)context = true;
}

static void a_relay_carries_both_ways(void **state)
{
    for (int round = 0; round < 30; round++) {
        struct stream *left, *a, *b, *right;
        socket_streams(&left, &a);
        socket_streams(&b, &right);
        bool is_done = false;
        struct talker pair[2];
        relay_start(a, b, note_relayed, &is_done);
        start_talking(&pair[0], left, random_size(22));
        start_talking(&pair[1], right, random_size(22) - 1);
        finish_talking(pair);
        TURN_UNTIL(is_done);
    }
}

static void a_closed_stream_still_delivers(void **state)
{
    struct stream *writer, *reader;
    struct talker talker;
    socket_streams(&writer, &reader);
    for (size_t i = 0; i < 1 << 20; i++)
        stream_write(writer, (char[]){pattern_at(i)}, 1);
    stream_close(writer);
    start_talking(&talker, reader, 0);
    TURN_UNTIL(stream_ended(reader));
    assert_int_equal(talker.received, 1 << 20);
    stream_close(reader);
}

/* One end of a channel, and what has happened to it. */
struct end {
    struct channel *channel;
    json_t *message, *result;
    struct error err;
    int done;
};

static struct {
    struct mux *caller, *callee;
    struct stream *raw; /* in the caller's place */
    struct end served[64];
    size_t requests;
    bool closed;
    struct error why;
} world;

static void on_message(void *context, json_t *message)
{
    struct end *end = context;
    json_decref(end->message);
    end->message = json_incref(message);
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct end *end = context;
    end->channel = NULL;
    end->done++;
    end->result = json_incref(result);
    if (err)
        end->err = *err;
}

static void hold(struct end *end, struct channel *channel)
{
    *end = (struct end){channel};
    channel_watch(channel, on_message, on_done, end);
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    if (json_get_bool(request, "echo")) {
        relay_start(channel_lane(channel, LANE_MAIN), channel_lane(channel, LANE_STDERR), NULL, NULL);
        channel_reply(channel, json_incref(request));
    } else if (world.requests < COUNT(world.served)) {
        hold(&world.served[world.requests++], channel);
    } else {
        channel_reply(channel, NULL);
    }
}

static void on_closed(void *context, const struct error *why)
{
    world.closed = true;
    world.why = *why;
}

static int connect_raw(void **state)
{
    struct stream *theirs;
    memset(&world, 0, sizeof(world));
    socket_streams(&world.raw, &theirs);
    world.callee = mux_create(theirs, &(struct mux_setup){MUX_CALLEE, 1000, on_request, on_closed});
    return 0;
}

static int connect_muxes(void **state)
{
    connect_raw(state);
    world.caller = mux_create(TAKE(world.raw), &(struct mux_setup){MUX_CALLER, 1000});
    return 0;
}

/* Whatever happened, each request that was not answered must have ended exactly once. */
static int disconnect(void **state)
{
    mux_destroy(world.caller);
    mux_destroy(world.callee);
    stream_abort(world.raw);
    for (struct end *end = world.served; end < world.served + world.requests; end++) {
        TURN_UNTIL(!end->channel);
        assert_in_range(end->done, 0, 1);
        json_decref(end->message);
    }
    turn_for(1);
    return 0;
}

/* Returns the callee's end. */
static struct end *open_call(struct end *ours)
{
    size_t before = world.requests;
    hold(ours, channel_open(world.caller, json_object()));
    TURN_UNTIL(world.requests > before);
    return &world.served[before];
}

/* The lanes outlive the answer. */
static void open_conversation(struct talker pair[2], int lane, size_t forth, size_t back)
{
    struct end ours, *theirs = open_call(&ours);
    start_talking(&pair[0], channel_lane(ours.channel, lane), forth);
    start_talking(&pair[1], channel_lane(theirs->channel, lane), back);
    channel_reply(TAKE(theirs->channel), NULL);
    TURN_UNTIL(ours.done);
    json_decref(ours.result);
}

static void lanes_keep_their_bytes_apart(void **state)
{
    struct talker pairs[48][2];
    FOR_EACH(pair, pairs)
        open_conversation(*pair, (int)random_below(LANE_COUNT), random_size(22), random_size(22) - 1);
    FOR_EACH(pair, pairs)
        finish_talking(*pair);
    TURN_UNTIL(world.callee->peer_channels == 0);
    assert_int_equal(world.caller->extra_window + world.callee->extra_window, 0);
}

static void a_stalled_lane_stalls_no_other(void **state)
{
    struct talker stalled[2], lively[2];
    open_conversation(stalled, LANE_MAIN, 8 << 20, 0);
    stalled[1].deaf = true;
    open_conversation(lively, LANE_MAIN, 4 << 20, 4 << 20);
    finish_talking(lively);
    assert_in_range(stalled[0].sent - stalled[1].received, 1, 2 << 20);
    stalled[1].deaf = false;
    stream_wake(stalled[1].stream);
    finish_talking(stalled);
}

static void messages_and_answers_arrive(void **state)
{
    struct end ours, *theirs = open_call(&ours);
    struct stream *lane = channel_lane(ours.channel, LANE_MAIN);
    channel_send(ours.channel, json_pack("{s:i}", "n", 7));
    TURN_UNTIL(json_get_integer(theirs->message, "n", 0) == 7);
    struct error err;
    fail(&err, ERR_DENIED, "no");
    error_hint(&err, "ask nicely");
    channel_fail(TAKE(theirs->channel), &err);
    TURN_UNTIL(ours.done && stream_ended(lane));
    assert_int_equal(ours.err.code, ERR_DENIED);
    assert_string_equal(ours.err.hint, "ask nicely");
    assert_string_equal(stream_error(lane)->message, "no");
    stream_close(lane);
}

static void cancel_deadline_and_loss_differ(void **state)
{
    struct end ours, *theirs = open_call(&ours);
    channel_cancel(ours.channel);
    TURN_UNTIL(theirs->done);
    assert_int_equal(theirs->err.errnum, ECANCELED);
    assert_int_equal(ours.done, 0);

    theirs = open_call(&ours);
    channel_deadline(ours.channel, 5);
    TURN_UNTIL(theirs->done && ours.done);
    assert_int_equal(theirs->err.errnum, ECANCELED);
    assert_int_equal(ours.err.code, ERR_TIMEOUT);

    theirs = open_call(&ours);
    mux_destroy(TAKE(world.caller));
    assert_false(channel_connected(ours.channel));
    assert_int_equal(ours.done, 0);
    TURN_UNTIL(theirs->done && ours.done && world.closed);
    assert_int_equal(theirs->err.errnum, ECONNRESET);
}

static void closing_and_aborting_differ(void **state)
{
    struct end ours, *theirs = open_call(&ours);
    struct stream *closed = channel_lane(ours.channel, 0), *aborted = channel_lane(ours.channel, 1);
    stream_close(channel_lane(theirs->channel, 0));
    stream_abort(channel_lane(theirs->channel, 1));
    TURN_UNTIL(stream_ended(closed) && stream_gone(closed) && stream_ended(aborted) && stream_gone(aborted));
    assert_null(stream_error(closed));
    assert_non_null(stream_error(aborted));
    stream_close(closed);
    stream_close(aborted);
    channel_cancel(ours.channel);
}

static void add_frame(struct buf *wire, int type, int lane, uint32_t channel, uint32_t value,
                      const void *payload)
{
    buf_append(wire, &(struct frame){type, lane, 0, htole32(channel), htole32(value)}, sizeof(struct frame));
    buf_append(wire, payload, payload ? value : 0);
}

static void send_in_pieces(struct buf *wire)
{
    while (wire->length > 0) {
        size_t length = random_size(wire->length > 4096 ? 14 : 6);
        length = MIN(length, wire->length);
        stream_write(world.raw, wire->data, length);
        buf_consume(wire, length);
        turn_for(0);
    }
}

static void frames_survive_any_chunking(void **state)
{
    struct buf wire = {0};
    add_frame(&wire, FRAME_VERSION, 0, 0, 1, NULL);
    for (uint32_t id = 1; id < 2 * COUNT(world.served); id += 2) {
        AUTO_FREE char *message = xasprintf("{\"n\":%u}", id / 2);
        add_frame(&wire, FRAME_OPEN, 0, id, 2, "{}");
        add_frame(&wire, FRAME_DATA, 1, id, strlen(message), message);
        add_frame(&wire, FRAME_MESSAGE, 0, id, strlen(message), message);
    }
    send_in_pieces(&wire);
    TURN_UNTIL(world.served[COUNT(world.served) - 1].message);
    FOR_EACH(end, world.served) {
        const char *data;
        struct stream *lane = channel_lane(end->channel, 1);
        stream_peek(lane, &data);
        assert_int_equal(json_get_integer(end->message, "n", -1), end - world.served);
        assert_int_equal(strtol(data + strlen("{\"n\":"), NULL, 10), end - world.served);
        stream_abort(lane);
    }
}

static void a_peer_that_breaks_the_rules_is_dropped(void **state)
{
    static const char flood[(32 << 10) + 1];
    static const char crowd[] = "{\"\\\"\":[{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}]}";
    static const struct {
        int type, lane;
        uint32_t channel, value;
        const char *payload, *reason;
    } cases[] = {
        {0, 0, 1, 0, NULL, "does not speak"},
        {FRAME_RESET + 1, 0, 1, 0, NULL, "does not speak"},
        {FRAME_VERSION, 0, 0, 1, NULL, "does not speak"},
        {FRAME_END, LANE_COUNT, 1, 0, NULL, "does not speak"},
        {FRAME_OPEN, 0, 1, 2, "{}", "out of turn"},
        {FRAME_OPEN, 0, 2, 2, "{}", "out of turn"},
        {FRAME_OPEN, 0, 3, 2, "[]", "JSON object"},
        {FRAME_MESSAGE, 0, 1, 0, "", "JSON object"},
        {FRAME_MESSAGE, 0, 1, UINT32_MAX, NULL, "over the limit"},
        {FRAME_MESSAGE, 0, 1, sizeof(crowd) - 1, crowd, "more than 31 values"},
        {FRAME_DATA, 0, 1, sizeof(flood), flood, "flow control"},
    };
    FOR_EACH(item, cases) {
        struct buf wire = {0};
        connect_raw(state);
        add_frame(&wire, FRAME_VERSION, 0, 0, 1, NULL);
        add_frame(&wire, FRAME_OPEN, 0, 1, 2, "{}");
        add_frame(&wire, item->type, item->lane, item->channel, item->value, item->payload);
        send_in_pieces(&wire);
        TURN_UNTIL(world.closed && world.served[0].done);
        assert_non_null(strstr(world.why.message, item->reason));
        disconnect(state);
    }
}

/* Well-formed frames in a senseless order. The sanitizers judge this one too. */
static void senseless_frames_do_no_harm(void **state)
{
    static const char json[] = "{\"echo\":true}";
    for (int round = 0; round < 200; round++) {
        struct buf wire = {0};
        connect_raw(state);
        add_frame(&wire, FRAME_VERSION, 0, 0, 1, NULL);
        for (uint32_t step = 0, opened = 0; step < 100; step++) {
            int type = FRAME_OPEN + (int)random_below(FRAME_RESET - FRAME_OPEN + 1);
            uint32_t id = 1 + 2 * (type == FRAME_OPEN ? opened++ : random_below(opened + 1));
            const char *payload = random_below(2) ? json : "{}";
            if (type <= FRAME_ERROR || type == FRAME_DATA)
                add_frame(&wire, type, (int)random_below(LANE_COUNT), id, strlen(payload), payload);
            else
                add_frame(&wire, type, (int)random_below(LANE_COUNT), id, random_below(UINT32_MAX), NULL);
        }
        send_in_pieces(&wire);
        stream_end(world.raw);
        TURN_UNTIL(world.closed);
        disconnect(state);
        for (size_t i = 0; i < world.requests; i++)
            assert_int_equal(world.served[i].done, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_relay_carries_both_ways),
        cmocka_unit_test(a_closed_stream_still_delivers),
        cmocka_unit_test_setup_teardown(lanes_keep_their_bytes_apart, connect_muxes, disconnect),
        cmocka_unit_test_setup_teardown(a_stalled_lane_stalls_no_other, connect_muxes, disconnect),
        cmocka_unit_test_setup_teardown(messages_and_answers_arrive, connect_muxes, disconnect),
        cmocka_unit_test_setup_teardown(cancel_deadline_and_loss_differ, connect_muxes, disconnect),
        cmocka_unit_test_setup_teardown(closing_and_aborting_differ, connect_muxes, disconnect),
        cmocka_unit_test_setup_teardown(frames_survive_any_chunking, connect_raw, disconnect),
        cmocka_unit_test(a_peer_that_breaks_the_rules_is_dropped),
        cmocka_unit_test(senseless_frames_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
