#include "host/cmdline/session.h"

#include "host/cmdline/output.h"
#include "host/cmdline/terminal.h"
#include "lib/io/relay.h"
#include "model/arguments.h"
#include "model/protocol/guest.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CAPTURE_MAX = 16 << 20, /* of each stream, for --json */
    FIRST_CHECK_MS = 2000,
    ANSWER_MS = 5000,
    EXIT_TIMED_OUT = 124,
};

static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

struct output {
    struct stream *lane, *local; /* `local` is NULL when capturing */
    struct buf captured;
    uint64_t size;
};

struct session {
    struct mux *keeper;
    struct channel *channel, *ping;
    struct timer *check;
    int64_t times_out; /* when, at the earliest; or 0 */
    struct stream *input;
    struct output outputs[LANE_COUNT];
    struct signal_watch {
        struct session *session;
        struct watch *watch;
        int number;
    } watches[COUNT(signals)];
    bool tty;
    bool finished;
    json_t *result;
    struct error err; /* if it ended with no result */
};

static void capture(struct output *output)
{
    output->size += stream_drain(output->lane, &output->captured, CAPTURE_MAX);
}

static void on_change(void *context)
{
    struct session *session = context;
    struct stream *to_command = session->outputs[LANE_MAIN].lane;
    if (session->input && to_command) {
        stream_move(session->input, to_command);
        if (stream_ended(session->input))
            stream_end(to_command);
    }
    bool drained = true;
    FOR_EACH(output, session->outputs) {
        if (output->lane && output->local && stream_gone(output->local))
            stream_close(TAKE(output->lane)); /* so that the command gets SIGPIPE, as in any pipeline */
        else if (output->lane && output->local)
            stream_move(output->lane, output->local);
        else if (output->lane)
            capture(output);
        drained &= (!output->lane || stream_ended(output->lane)) &&
                   (!output->local || stream_queued(output->local) == 0);
    }
    session->finished |= !session->channel && drained;
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct session *session = context;
    session->channel = NULL;
    session->result = json_incref(result);
    if (err)
        session->err = *err;
    on_change(session);
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct session *session = context;
    session->ping = NULL;
    if (!session->channel)
        return;
    if (err && err->code == ERR_TIMEOUT) {
        channel_cancel(TAKE(session->channel));
        session->err = *err;
        if (session->times_out && loop_now() >= session->times_out)
            session->result = RECORD_JSON(guest_exit, .exit_code = EXIT_TIMED_OUT, .timed_out = true);
        session->finished = true;
    } else if (session->times_out) {
        timer_start(session->check, MAX(session->times_out - loop_now(), FIRST_CHECK_MS));
    }
}

/* A command may be silent for ever, but a keeper may not. */
static void check_keeper(void *context)
{
    struct session *session = context;
    if (!session->ping)
        session->ping = mux_call(session->keeper, client_request("ping", NULL), ANSWER_MS, on_pong, session);
}

static void on_signal(void *context)
{
    struct signal_watch *watch = context;
    struct session *session = watch->session;
    int rows, columns;
    if (watch->number == SIGWINCH) {
        if (session->channel && session->tty && terminal_size(&rows, &columns))
            channel_send(session->channel, RECORD_JSON(guest_control, .rows = rows, .columns = columns));
    } else if (session->channel) {
        channel_send(session->channel, RECORD_JSON(guest_control, .signal = watch->number));
        check_keeper(session);
    } else {
        session->finished = true; /* only a slow reader was keeping us */
    }
}

static void describe_terminal(json_t *request, json_t *given_env)
{
    int rows, columns;
    if (terminal_size(&rows, &columns))
        json_object_update_new(request, RECORD_JSON(guest_control, .rows = rows, .columns = columns));
    json_t *env = json_pack("{s:o}", "TERM", json_bytes(getenv("TERM") ?: "xterm"));
    json_object_update(env, given_env);
    json_object_set_new(request, "env", env);
}

static void watch_signals(struct session *session)
{
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction inherited;
        if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN &&
            signals[i] == SIGHUP)
            continue; /* nohup */
        session->watches[i] = (struct signal_watch){
            session, watch_signal(signals[i], on_signal, &session->watches[i]), signals[i]};
    }
}

/* A reader that left is the pipeline's affair, but output lost to a full disk must not pass as success. */
static void check_written(struct session *session, const struct stream *local)
{
    errno = local ? stream_write_errno(local) : 0;
    if (errno == 0 || errno == EPIPE || errno == ECONNRESET)
        return;
    fail_errno(&session->err, "cannot write the command's output");
    json_decref(TAKE(session->result));
}

/* The exit status can overtake the output, whose rest is lost if the keeper then ends. */
static void check_received(struct session *session, const struct stream *lane)
{
    RECORD_FROM(guest_exit, end, session->result);
    if (!session->result || end.timed_out || !lane || !stream_error(lane))
        return;
    session->err = *stream_error(lane);
    error_prefix(&session->err, "the command's output was cut short");
    json_decref(TAKE(session->result));
}

static void converse(struct session *session, json_t *arguments)
{
    RECORD_FROM(args_exec, args, arguments);
    json_t *request = client_request("exec", arguments);
    session->tty = args.tty;
    watch_signals(session);
    if (session->tty)
        describe_terminal(request, args.env);
    if (session->tty && !args.detach)
        terminal_make_raw();
    session->channel = channel_open(session->keeper, request);
    channel_watch(session->channel, NULL, on_done, session);
    for (int lane = 0; lane < LANE_COUNT && !args.detach; lane++) {
        struct output *output = &session->outputs[lane];
        output->lane = channel_lane(session->channel, lane);
        stream_watch(output->lane, on_change, session);
        if (!output_is_json()) {
            output->local = stream_from_shared_fds(-1, lane == LANE_MAIN ? STDOUT_FILENO : STDERR_FILENO);
            stream_watch(output->local, on_change, session);
        }
    }
    if (!args.detach) {
        session->input = stream_from_shared_fds(STDIN_FILENO, -1);
        stream_watch(session->input, on_change, session);
    }
    session->times_out = args.timeout_ms ? loop_now() + args.timeout_ms : 0;
    session->check = timer_after(FIRST_CHECK_MS, check_keeper, session);

    loop_until(&session->finished);

    terminal_restore();
    timer_destroy(session->check);
    channel_cancel(session->ping);
    stream_abort(session->input);
    FOR_EACH(output, session->outputs) {
        check_received(session, output->lane);
        check_written(session, output->local);
        stream_abort(output->lane);
        stream_abort(output->local);
    }
    FOR_EACH(watch, session->watches)
        watch_destroy(watch->watch);
}

int session_failure(const struct error *err)
{
    output_failure(err);
    return EXIT_HUTCH_FAILED;
}

static void print_json(const struct session *session, bool is_detached)
{
    static const char *const names[][3] = {{"stdout", "stdout_bytes", "stdout_truncated"},
                                           {"stderr", "stderr_bytes", "stderr_truncated"}};
    AUTO_JSON json_t *result = json_copy(session->result);
    for (int lane = 0; lane < LANE_COUNT && !is_detached; lane++) {
        const struct output *output = &session->outputs[lane];
        json_object_set_new(result, names[lane][0],
                            json_textn(output->captured.data, output->captured.length));
        json_object_set_new(result, names[lane][1], json_integer((json_int_t)output->size));
        json_object_set_new(result, names[lane][2], json_boolean(output->size > output->captured.length));
    }
    output_json(result);
}

static int report(const struct session *session)
{
    if (!session->result)
        return session_failure(&session->err);
    RECORD_FROM(guest_exit, end, session->result);
    const json_t *pid = json_object_get(session->result, "pid");
    struct error note;
    if (output_is_json()) {
        print_json(session, pid);
    } else if (end.error) {
        error_from_json(&note, end.error);
        output_failure(&note);
    } else if (end.timed_out || end.out_of_memory) {
        fail(&note, ERR_TIMEOUT, "the command %s",
             end.timed_out ? "timed out" : "was killed for lack of memory");
        output_failure(&note);
    } else if (pid) {
        printf("%lld\n", (long long)json_as_integer(pid, 0));
    }
    return end.exit_code != -1 ? (uint8_t)end.exit_code : pid ? 0 : EXIT_HUTCH_FAILED;
}

int session_run(struct mux *keeper, json_t *arguments)
{
    struct session session = {.keeper = keeper};
    converse(&session, arguments);
    int status = report(&session);
    json_decref(session.result);
    FOR_EACH(output, session.outputs)
        buf_clear(&output->captured);
    return status;
}
