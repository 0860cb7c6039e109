#include "confined/keeper/core/host_command.h"

#include "host/sandbox/bridges.h"
#include "lib/base/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct host_command {
    pid_t pid;
    int pid_fd;
    struct watch *exit;
};

struct host_command *host_command_start(const json_t *bridge, const int fds[3], loop_fn *exited,
                                        void *context, struct error *err)
{
    AUTO_STRV char **argv = json_to_strv(json_object_get(bridge, "argv"));
    AUTO_FREE char *cwd = json_to_bytes(json_object_get(bridge, "cwd"));
    const struct process process = {(const char *const *)argv, cwd, json_object_get(bridge, "env"), true};
    if (!argv || !*argv) {
        fail(err, ERR_INTERNAL, BRIDGES_FILE " is damaged");
        return NULL;
    }
    pid_t pid = process_start(&process, fds, err);
    if (pid < 0)
        return NULL;
    struct host_command *command = NEW(struct host_command);
    *command = (struct host_command){pid, pidfd_open(pid, 0)};
    if (command->pid_fd < 0) {
        fail_errno(err, "cannot watch %s", *argv);
        host_command_end(command);
        return NULL;
    }
    command->exit = watch_readable(command->pid_fd, exited, context);
    return command;
}

/* Until it is reaped, its id cannot pass to another group. */
int host_command_end(struct host_command *command)
{
    int status = 0;
    kill(-command->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0));
    watch_destroy(command->exit);
    close_fd(&command->pid_fd);
    free(command);
    return status;
}
