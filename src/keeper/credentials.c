#include "keeper/credentials.h"

#include "api/aws_credentials.h"
#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COMMAND_MS = 120000,
    KEEP_SECONDS = 60,
    RENEWAL_SECONDS = 15 * 60, /* the SDKs ask for new ones as early as this */
};

struct waiter {
    LIST_ENTRY(waiter) link;
    struct channel *channel;
};

/* A command that is running, or its answer. */
struct fetch {
    LIST_ENTRY(fetch) link;
    LIST_HEAD(, waiter) waiters;
    json_t *command;
    struct timer *end;
    pid_t pid;
    int pid_fd, output_fd;
    struct watch *exit;
    struct buf answer;
    time_t good_until; /* by the wall clock, as timers stand still while the machine sleeps */
};

static LIST_HEAD(, fetch) fetches;

/* What the command said stays out of the sandbox, as it may quote the user's files. */
static void answer(const struct fetch *fetch, struct channel *channel)
{
    if (fetch->answer.length == 0) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "%s", json_get_string(fetch->command, "credentials_failure", ""));
        channel_fail(channel, &err);
        return;
    }
    struct stream *lane = channel_lane(channel, LANE_MAIN);
    stream_write(lane, fetch->answer.data, fetch->answer.length);
    stream_close(lane);
    channel_reply(channel, json_pack("{s:i}", "exit_code", 0));
}

static void answer_waiters(struct fetch *fetch)
{
    for (struct waiter *waiter = LIST_FIRST(&fetch->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        answer(fetch, waiter->channel);
        free(waiter);
    }
    LIST_INIT(&fetch->waiters);
}

static int reap(struct fetch *fetch)
{
    int status = 0;
    kill(-fetch->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(fetch->pid, &status, 0));
    fetch->pid = 0;
    watch_destroy(TAKE(fetch->exit));
    close_fd(&fetch->pid_fd);
    return status;
}

static void discard(void *context)
{
    struct fetch *fetch = context;
    if (fetch->pid > 0)
        reap(fetch);
    answer_waiters(fetch);
    LIST_REMOVE(fetch, link);
    close_fd(&fetch->output_fd);
    timer_destroy(fetch->end);
    buf_clear(&fetch->answer);
    json_decref(fetch->command);
    free(fetch);
}

static void on_exit_of_command(void *context)
{
    struct fetch *fetch = context;
    struct aws_credentials credentials;
    struct error ignored;
    if (reap(fetch) != 0 || lseek(fetch->output_fd, 0, SEEK_SET) < 0 ||
        read_all(fetch->output_fd, "the credentials", AWS_OUTPUT_MAX, &fetch->answer, &ignored) < 0 ||
        aws_credentials_parse(buf_text(&fetch->answer), &credentials, &ignored) < 0) {
        buf_clear(&fetch->answer);
        discard(fetch);
        return;
    }
    answer_waiters(fetch);
    fetch->good_until = time(NULL) + KEEP_SECONDS;
    if (credentials.expires && credentials.expiry < fetch->good_until + RENEWAL_SECONDS)
        discard(fetch);
    else
        timer_start(fetch->end, KEEP_SECONDS * 1000L);
}

static int start(struct fetch *fetch, struct error *err)
{
    AUTO_STRV char **argv = json_to_strv(json_object_get(fetch->command, "argv"));
    AUTO_FREE char *cwd = json_to_bytes(json_object_get(fetch->command, "cwd"));
    if (!argv || !*argv)
        return fail(err, ERR_INTERNAL, "the bridge has no command");
    if ((fetch->output_fd = memfd_create("credentials", MFD_CLOEXEC)) < 0)
        return fail_errno(err, "cannot run %s", *argv);
    const struct process process = {(const char *const *)argv, cwd, json_object_get(fetch->command, "env"),
                                    true};
    if ((fetch->pid = process_start(&process, (int[]){-1, fetch->output_fd, -1}, err)) < 0)
        return -1;
    if ((fetch->pid_fd = pidfd_open(fetch->pid, 0)) < 0)
        return fail_errno(err, "cannot watch %s", *argv);
    fetch->exit = watch_readable(fetch->pid_fd, on_exit_of_command, fetch);
    timer_start(fetch->end, COMMAND_MS);
    return 0;
}

static struct fetch *find_or_start(json_t *command, struct error *err)
{
    struct fetch *fetch;
    LIST_FOREACH(fetch, &fetches, link) {
        if (json_equal(fetch->command, command) && (fetch->pid || time(NULL) < fetch->good_until))
            return fetch;
    }
    fetch = NEW(struct fetch);
    *fetch = (struct fetch){
        .command = json_incref(command), .end = timer_new(discard, fetch), .pid_fd = -1, .output_fd = -1};
    LIST_INSERT_HEAD(&fetches, fetch, link);
    if (start(fetch, err) == 0)
        return fetch;
    discard(fetch);
    return NULL;
}

/* The command goes on, so that hanging up and calling again starts no other. */
static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct waiter *waiter = context;
    LIST_REMOVE(waiter, link);
    free(waiter);
}

void credentials_serve(json_t *command, struct channel *channel)
{
    struct error err;
    struct fetch *fetch = find_or_start(command, &err);
    if (!fetch) {
        channel_fail(channel, &err);
    } else if (!fetch->pid) {
        answer(fetch, channel);
    } else {
        struct waiter *waiter = NEW(struct waiter);
        waiter->channel = channel;
        LIST_INSERT_HEAD(&fetch->waiters, waiter, link);
        channel_watch(channel, NULL, on_cancelled, waiter);
    }
}

void credentials_close_all(void)
{
    for (struct fetch *fetch = LIST_FIRST(&fetches), *next; fetch; fetch = next) {
        next = LIST_NEXT(fetch, link);
        discard(fetch);
    }
}
