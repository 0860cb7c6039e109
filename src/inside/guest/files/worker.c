/*
 * PID 1 relays the lane to a worker's socket, and reads its answer, {"result"} or {"error"}, from a pipe.
 * The pipe's end tells that the worker has exited. The workload can kill a worker at any time.
 */
#include "inside/guest/files/worker.h"

#include "inside/guest/process/child.h"
#include "lib/base/file.h"
#include "lib/base/record.h"
#include "lib/io/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ANSWER_MAX = MUX_KEEPER_JSON_MAX,
    CLEAN_UP_MS = 2000,
    ANSWER_FD = 3,
};

RECORD(worker_answer, (JSON, result), (JSON, error));

struct worker {
    struct channel *channel; /* NULL once answered or cancelled */
    struct relay *relay;     /* NULL once the lane is finished */
    struct stream *output;   /* NULL once the process is gone */
    struct buf answer;
    struct timer *kill_timer;
    struct child child;
};

_Noreturn void worker_exit(int status, json_t *const *result, const struct error *err)
{
    json_t *answer = status < 0 ? RECORD_JSON(worker_answer, .error = error_to_json(err))
                                : RECORD_JSON(worker_answer, .result = *result ?: json_object());
    const char *text = json_dumps(answer, JSON_COMPACT);
    _exit(!text || write_all(ANSWER_FD, text, strlen(text)) < 0);
}

/* A lane's proper end only shuts the socket down for writing. All else closes it. */
bool worker_is_abandoned(void)
{
    return poll(&(struct pollfd){.fd = WORKER_STREAM}, 1, 0) != 0;
}

int worker_send_line(json_t *value, struct error *err)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    json_decref(value);
    return write_all(WORKER_STREAM, line, strlen(line)) < 0 ? fail_errno(err, "the caller has left") : 0;
}

static void collect(struct worker *worker)
{
    if (worker->relay || worker->output)
        return;
    timer_destroy(worker->kill_timer);
    buf_clear(&worker->answer);
    free(worker);
}

static void kill_process(void *context)
{
    struct worker *worker = context;
    child_kill(&worker->child);
}

static void send_answer(struct worker *worker)
{
    const char *text = buf_text(&worker->answer);
    size_t length = worker->answer.length;
    bool fits = length <= ANSWER_MAX && json_count_values(text, length) <= ANSWER_MAX / JSON_BYTES_PER_VALUE;
    AUTO_JSON json_t *json = fits ? json_loadb(text, length, JSON_ALLOW_NUL, NULL) : NULL;
    RECORD_FROM(worker_answer, answer, json);
    if (json_is_object(answer.result)) {
        channel_reply(TAKE(worker->channel), json_incref(answer.result));
        return;
    }
    struct error err;
    if (answer.error)
        error_from_json(&err, answer.error);
    else if (!fits)
        fail(&err, ERR_TOO_LARGE, "the answer is over the limit of %d bytes", ANSWER_MAX);
    else
        fail(&err, ERR_UNAVAILABLE, "the process that did the work in the sandbox was killed");
    channel_fail(TAKE(worker->channel), &err);
    relay_cancel(TAKE(worker->relay));
}

static void on_output(void *context)
{
    struct worker *worker = context;
    stream_drain(worker->output, &worker->answer, SIZE_MAX);
    if (worker->answer.length <= ANSWER_MAX && !stream_ended(worker->output))
        return;
    child_kill(&worker->child);
    stream_close(TAKE(worker->output));
    if (worker->channel)
        send_answer(worker);
    collect(worker);
}

static void on_relay_done(void *context)
{
    struct worker *worker = context;
    worker->relay = NULL;
    collect(worker);
}

static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct worker *worker = context;
    worker->channel = NULL;
    relay_cancel(TAKE(worker->relay));
    worker->kill_timer = timer_after(CLEAN_UP_MS, kill_process, worker);
}

pid_t worker_fork(struct channel *channel, const struct confinement *confinement, struct error *err)
{
    AUTO_FD_PAIR int sockets[2] = {-1, -1}, answer[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 || pipe2(answer, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot connect to a process in the sandbox");
    pid_t pid = child_fork((int[]){[WORKER_STREAM] = sockets[1], -1, -1, [ANSWER_FD] = answer[1]}, err);
    if (pid == 0) {
        sockets[0] = sockets[1] = answer[0] = answer[1] = -1; /* those numbers mean nothing here */
        umask(022);
        if (isolation_confine(confinement, err) < 0)
            worker_exit(-1, NULL, err);
    }
    if (pid <= 0)
        return pid;

    struct worker *worker = NEW(struct worker);
    worker->channel = channel;
    worker->child.keep_running = true;
    child_watch(&worker->child, pid);
    worker->output = stream_from_fds(take_fd(&answer[0]), -1);
    worker->relay = relay_start(channel_lane(channel, LANE_MAIN), stream_from_fd(take_fd(&sockets[0])),
                                on_relay_done, worker);
    stream_watch(worker->output, on_output, worker);
    channel_watch(channel, NULL, on_cancelled, worker);
    return pid;
}
