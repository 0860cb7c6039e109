/*
 * `exec`: a command, joined to the lanes of its channel or detached. The answer waits until the lanes have
 * taken all that the command wrote, but not for the end of its pipes, which a background job may hold.
 */
#include "inside/guest/process/logs.h"
#include "inside/guest/process/output.h"
#include "inside/guest/process/process.h"
#include "inside/guest/process/terminal.h"
#include "inside/guest/requests.h"
#include "lib/io/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_TIMED_OUT = 124,
    EOF_REPEAT_MS = 50,
};

/* Stdout or stderr. The main lane also brings stdin. */
struct outlet {
    struct exec *exec;
    struct output *output;
    struct stream *lane;
};

struct exec {
    struct channel *channel; /* NULL once answered, cancelled or lost */
    struct process *process; /* NULL once it is over */
    struct outlet outlets[LANE_COUNT];
    struct stream *input;
    int terminal; /* the master, which `input` owns; or -1 */
    struct timer *timeout, *eof;
    int64_t eof_delay_ms;
    bool detached, announces, timed_out;
    json_t *result;
    struct error *failure;
};

static void close_input(struct exec *exec)
{
    stream_abort(TAKE(exec->input));
    timer_destroy(TAKE(exec->eof));
    exec->terminal = -1;
}

static void destroy(struct exec *exec)
{
    FOR_EACH(outlet, exec->outlets) {
        output_discard(outlet->output);
        stream_close(outlet->lane);
    }
    close_input(exec);
    process_release(exec->process);
    timer_destroy(exec->timeout);
    json_decref(exec->result);
    free(exec->failure);
    free(exec);
}

static void answer_if_sent(struct exec *exec)
{
    FOR_EACH(outlet, exec->outlets)
        if (outlet->lane && stream_queued(outlet->lane) > 0)
            return;
    FOR_EACH(outlet, exec->outlets)
        stream_close(TAKE(outlet->lane));
    if (exec->channel)
        channel_answer(exec->channel, exec->result, exec->failure);
    destroy(exec);
}

/*
 * A terminal has no lasting end. One EOF character may only finish a line, or be lost when a shell
 * changes modes, so it is typed again, ever more rarely.
 */
static void type_eof(void *context)
{
    struct exec *exec = context;
    if (stream_queued(exec->input) == 0)
        stream_write(exec->input, (char[]){terminal_eof(exec->terminal)}, 1);
    exec->eof_delay_ms = exec->eof_delay_ms ? exec->eof_delay_ms * 2 : EOF_REPEAT_MS;
    timer_start(exec->eof, exec->eof_delay_ms);
}

static void forward_input(struct exec *exec)
{
    struct stream *lane = exec->outlets[LANE_MAIN].lane;
    if (!exec->input || stream_gone(exec->input)) {
        stream_consume(lane, stream_peek(lane, NULL));
        return;
    }
    stream_move(lane, exec->input);
    if (!stream_ended(lane))
        return;
    if (exec->terminal < 0) {
        stream_end(exec->input);
    } else if (!exec->eof) {
        exec->eof = timer_new(type_eof, exec);
        type_eof(exec);
    }
}

static void regulate(struct outlet *outlet)
{
    struct exec *exec = outlet->exec;
    if (!outlet->output)
        return;
    if (!stream_gone(outlet->lane)) {
        output_pause(outlet->output, stream_room(outlet->lane) == 0);
    } else if (!exec->channel || !channel_connected(exec->channel)) {
        output_discard(TAKE(outlet->output));
    } else {
        output_destroy(TAKE(outlet->output));
        if (exec->terminal >= 0) { /* it raises no SIGPIPE itself, but can hang up */
            process_signal(exec->process, SIGPIPE);
            close_input(exec);
        }
    }
}

static void on_stream_change(void *context)
{
    struct exec *exec = context;
    forward_input(exec);
    FOR_EACH(outlet, exec->outlets)
        regulate(outlet);
    if (!exec->process)
        answer_if_sent(exec);
}

static void on_output(void *context, const char *data, size_t length)
{
    struct outlet *outlet = context;
    stream_write(outlet->lane, data, length);
    output_pause(outlet->output, stream_room(outlet->lane) == 0);
}

static void finish(void *context)
{
    struct exec *exec = context;
    process_release(TAKE(exec->process));
    timer_destroy(TAKE(exec->timeout));
    FOR_EACH(outlet, exec->outlets) {
        if (outlet->output)
            output_flush(outlet->output);
        output_discard(TAKE(outlet->output));
    }
    close_input(exec);
    answer_if_sent(exec);
}

static void on_started(void *context, pid_t pid)
{
    struct exec *exec = context;
    if (exec->detached && exec->channel)
        channel_reply(TAKE(exec->channel), json_pack("{s:i}", "pid", (int)pid));
    else if (exec->announces && exec->channel)
        channel_send(exec->channel, json_pack("{s:i}", "pid", (int)pid));
}

static void on_exited(void *context, const struct process_exit *exit)
{
    struct exec *exec = context;
    if (exit->failure && exit->exit_code == 0)
        exec->failure = memcpy(NEW(struct error), exit->failure, sizeof(struct error));
    AUTO_JSON json_t *error = exit->failure ? error_to_json(exit->failure) : NULL;
    exec->result =
        RECORD_JSON(guest_exit, .exit_code = exec->timed_out ? EXIT_TIMED_OUT : exit->exit_code,
                    .error = error, .signal = WIFSIGNALED(exit->status) ? WTERMSIG(exit->status) : 0,
                    .out_of_memory = exit->out_of_memory, .timed_out = exec->timed_out);
    if (!exec->timed_out)
        finish(exec);
}

static void on_timeout(void *context)
{
    struct exec *exec = context;
    exec->timed_out = true;
    process_end(exec->process);
}

static void on_message(void *context, json_t *message)
{
    struct exec *exec = context;
    RECORD_FROM(guest_control, control, message);
    if (exec->process && control.signal > 0 && control.signal < NSIG)
        process_signal(exec->process, (int)control.signal);
    if (exec->terminal >= 0)
        terminal_resize(exec->terminal, &control);
}

/* If the stream was lost, the lanes say so too, and the command goes on. */
static void on_abandoned(void *context, json_t *result, const struct error *err)
{
    struct exec *exec = context;
    exec->channel = NULL;
    if (err->errnum != ECANCELED)
        return;
    if (exec->process)
        process_end(exec->process);
    FOR_EACH(outlet, exec->outlets)
        stream_abort(TAKE(outlet->lane));
    destroy(exec);
}

/* The descriptors 0-2 of the command, and our ends of them. */
struct wiring {
    int theirs[3], ours[3];
};

static void wiring_close(struct wiring *wiring)
{
    for (int i = 0; i < 3; i++) {
        close_fd(&wiring->theirs[i]);
        close_fd(&wiring->ours[i]);
    }
}

static int wire_pipes(struct wiring *wiring, struct error *err)
{
    if (process_pipe(&wiring->theirs[0], &wiring->ours[0], err) < 0 ||
        process_pipe(&wiring->ours[1], &wiring->theirs[1], err) < 0)
        return -1;
    return process_pipe(&wiring->ours[2], &wiring->theirs[2], err);
}

static int wire_terminal(struct wiring *wiring, const struct guest_control *size, bool for_root,
                         struct error *err)
{
    if (terminal_open(size, for_root, &wiring->ours[0], &wiring->theirs[0], err) < 0)
        return -1;
    if ((wiring->ours[1] = fcntl(wiring->ours[0], F_DUPFD_CLOEXEC, 0)) < 0 ||
        (wiring->theirs[1] = fcntl(wiring->theirs[0], F_DUPFD_CLOEXEC, 0)) < 0 ||
        (wiring->theirs[2] = fcntl(wiring->theirs[0], F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(err, "cannot copy a descriptor");
    return 0;
}

static void join_lanes(struct exec *exec, struct wiring *wiring)
{
    exec->input = stream_from_fds(-1, take_fd(&wiring->ours[0]));
    stream_watch(exec->input, on_stream_change, exec);
    for (int i = 0; i < LANE_COUNT; i++) {
        struct outlet *outlet = &exec->outlets[i];
        int fd = take_fd(&wiring->ours[STDOUT_FILENO + i]);
        *outlet = (struct outlet){exec, fd < 0 ? NULL : output_create(fd, on_output, outlet),
                                  channel_lane(exec->channel, i)};
        stream_watch(outlet->lane, on_stream_change, exec);
    }
}

int exec_request(struct channel *channel, json_t *request, struct error *err)
{
    static const struct process_events events = {on_started, on_exited, finish};
    RECORD_FROM(guest_exec, wanted, request);
    bool detached = wanted.detach, on_terminal = wanted.tty;
    if (detached && on_terminal)
        return fail(err, ERR_INVALID_ARGUMENT, "a detached command cannot have a terminal");

    AUTO_PROGRAM struct program program = {0};
    __attribute__((cleanup(wiring_close))) struct wiring wiring = {{-1, -1, -1}, {-1, -1, -1}};
    if (program_parse(&program, request, on_terminal ? PROGRAM_ON_TERMINAL : PROGRAM_COMMAND, err) < 0)
        return -1;
    if (!detached && (on_terminal ? wire_terminal(&wiring, wanted.tty, program.confinement.as_root, err)
                                  : wire_pipes(&wiring, err)) < 0)
        return -1;

    struct exec *exec = NEW(struct exec);
    *exec = (struct exec){.channel = channel,
                          .terminal = on_terminal ? wiring.ours[0] : -1,
                          .detached = detached,
                          .announces = wanted.announce};
    exec->process = detached ? process_launch_piped(&program, &wiring.ours[1], &events, exec, err)
                             : process_launch(&program, wiring.theirs, &events, exec, err);
    if (!exec->process) {
        destroy(exec);
        return -1;
    }
    channel_watch(channel, on_message, on_abandoned, exec);
    if (detached)
        feed_release(feed_create(LOG_OF_COMMANDS, take_fd(&wiring.ours[1]), NULL, NULL));
    else
        join_lanes(exec, &wiring);

    if (wanted.timeout_ms > 0) {
        exec->timeout = timer_after(wanted.timeout_ms, on_timeout, exec);
    }
    return 0;
}
