/* Running the command of a bridge (see host/sandbox/bridges.h) on the lanes of a keeper's call. */
#include "host/monitor/children.h"
#include "host/monitor/handlers.h"
#include "lib/io/relay.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COMMANDS_MAX = 16
};

static struct command {
    struct child *child; /* NULL in a free slot */
    struct channel *channel;
} commands[COMMANDS_MAX];

static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct command *command = context;
    child_end(TAKE(command->child), 0);
}

static void on_exit_of_command(void *context, int status)
{
    struct command *command = context;
    command->child = NULL;
    channel_reply(
        command->channel,
        json_pack("{s:i}", "exit_code", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
}

static int run(struct command *command, const struct bridge *bridge, struct channel *channel,
               struct error *err)
{
    /* Not sockets: closing one with input unread resets it, which would pass for a break in the output. */
    AUTO_FD_PAIR int input[2] = {-1, -1}, output[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0
                    ? fail_errno(err, "cannot create a pipe")
                    : bridge_start(bridge, (int[]){input[0], output[1], errors[1]}, err);
    if (pid < 0)
        return -1;
    *command = (struct command){child_watch(pid, on_exit_of_command, command), channel};
    channel_watch(channel, NULL, on_cancelled, command);
    relay_start(channel_lane(channel, LANE_MAIN), stream_from_fds(take_fd(&output[0]), take_fd(&input[1])),
                NULL, NULL);
    relay_start(channel_lane(channel, LANE_STDERR), stream_from_fds(take_fd(&errors[0]), -1), NULL, NULL);
    return 0;
}

int serve_bridge(struct request *request, struct error *err)
{
    AUTO_RECORD struct bridge bridge = {0};
    if (bridges_find(request->site, request->named.name, &bridge, err) < 0)
        return -1;
    if (bridge.credentials_failure)
        return credentials_serve(&bridge, request->channel, err);
    FOR_EACH(command, commands)
        if (!command->child)
            return run(command, &bridge, request->channel, err);
    return fail(err, ERR_UNAVAILABLE, "the host is already running %d commands for this sandbox",
                COMMANDS_MAX);
}
