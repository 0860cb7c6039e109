/* A connection speaks our own protocol, and carries one call. All that arrives on it is hostile. */
#include "confined/keeper/core/bridge.h"

#include "host/monitor/credentials.h"
#include "confined/keeper/core/host_command.h"
#include "host/sandbox/bridges.h"
#include "lib/io/relay.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALLERS_MAX = 128,
    COMMANDS_MAX = 16,
    REQUEST_MAX = 1024,
    REQUEST_MS = 10000,
    COMMAND_MS = 60 * 60 * 1000,
};

struct caller {
    LIST_ENTRY(caller) link;
    struct keeper *keeper;
    struct mux *mux;
    struct timer *deadline;
    bool has_asked;
    struct channel *channel; /* these two while the command runs */
    struct host_command *command;
};

static LIST_HEAD(, caller) callers;
static size_t caller_count, command_count;

static int reap(struct caller *caller)
{
    int status = host_command_end(TAKE(caller->command));
    command_count--;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void dismiss(void *context)
{
    struct caller *caller = context;
    struct error why;
    fail(&why, ERR_UNAVAILABLE, "the host's command was ended");
    if (caller->command)
        reap(caller);
    if (caller->channel)
        channel_fail(caller->channel, &why);
    mux_destroy(caller->mux);
    timer_destroy(caller->deadline);
    LIST_REMOVE(caller, link);
    caller_count--;
    free(caller);
}

static void on_closed(void *context, const struct error *why)
{
    dismiss(context);
}

static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct caller *caller = context;
    caller->channel = NULL;
    timer_start(caller->deadline, 0);
}

static void on_exit_of_command(void *context)
{
    struct caller *caller = context;
    channel_reply(TAKE(caller->channel), json_pack("{s:i}", "exit_code", reap(caller)));
}

static int start(struct caller *caller, json_t *command, struct channel *channel, struct error *err)
{
    if (json_object_get(command, "credentials_failure")) {
        timer_start(caller->deadline, COMMAND_MS);
        credentials_serve(command, channel);
        return 0;
    }
    if (command_count == COMMANDS_MAX)
        return fail(err, ERR_UNAVAILABLE, "the host is already running %d commands for this sandbox",
                    COMMANDS_MAX);
    /* Not sockets: closing one with input unread resets it, which would pass for a break in the output. */
    int input[2] = {-1, -1}, output[2] = {-1, -1}, errors[2] = {-1, -1};
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        fail_errno(err, "cannot create a pipe");
    else
        caller->command = host_command_start(command, (int[]){input[0], output[1], errors[1]},
                                             on_exit_of_command, caller, err);
    close_fd(&input[0]);
    close_fd(&output[1]);
    close_fd(&errors[1]);
    AUTO_FD int input_fd = input[1];
    AUTO_FD int output_fd = output[0];
    AUTO_FD int error_fd = errors[0];
    if (!caller->command)
        return -1;
    command_count++;
    caller->channel = channel;
    channel_watch(channel, NULL, on_cancelled, caller);
    relay_start(channel_lane(channel, LANE_MAIN), stream_from_fds(take_fd(&output_fd), take_fd(&input_fd)),
                NULL, NULL);
    relay_start(channel_lane(channel, LANE_STDERR), stream_from_fds(take_fd(&error_fd), -1), NULL, NULL);
    timer_start(caller->deadline, COMMAND_MS);
    return 0;
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    struct caller *caller = context;
    struct error err;
    AUTO_JSON json_t *command = NULL;
    if (caller->has_asked) {
        timer_start(caller->deadline, 0);
        fail(&err, ERR_DENIED, "a connection carries one call");
        channel_fail(channel, &err);
        return;
    }
    caller->has_asked = true;
    if (bridges_find(&caller->keeper->guest.site, json_get_string(request, "op", ""), &command, &err) < 0 ||
        start(caller, command, channel, &err) < 0)
        channel_fail(channel, &err);
}

void bridge_serve(struct keeper *keeper, struct stream *connection)
{
    if (caller_count == CALLERS_MAX || keeper->stopping) {
        stream_abort(connection);
        return;
    }
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.keeper = keeper, .deadline = timer_new(dismiss, caller)};
    caller->mux =
        mux_create(connection, &(struct mux_setup){MUX_CALLEE, REQUEST_MAX, on_request, on_closed, caller});
    timer_start(caller->deadline, REQUEST_MS);
    LIST_INSERT_HEAD(&callers, caller, link);
    caller_count++;
}

void bridge_close_all(void)
{
    credentials_close_all();
    for (struct caller *caller = LIST_FIRST(&callers), *next; caller; caller = next) {
        next = LIST_NEXT(caller, link);
        dismiss(caller);
    }
}
