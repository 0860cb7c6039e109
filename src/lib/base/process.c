#include "lib/base/process.h"

#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    QUOTED_MAX = 600
};

static bool is_changed(const json_t *changes, const char *variable)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)changes, name, value) {
        size_t length = strcspn(name, "*");
        if (strncmp(variable, name, length) == 0 && (name[length] || variable[length] == '='))
            return true;
    }
    return false;
}

static char **merge_environment(const json_t *changes)
{
    size_t count = strv_length((const char *const *)environ);
    char **merged = xcalloc(count + json_object_size(changes) + 1, sizeof(char *)), **next = merged;
    for (char **variable = environ; *variable; variable++)
        if (!is_changed(changes, *variable))
            *next++ = xstrdup(*variable);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)changes, name, value) {
        AUTO_FREE char *bytes = json_to_bytes(value);
        if (bytes)
            *next++ = xasprintf("%s=%s", name, bytes);
    }
    return merged;
}

pid_t process_start(const struct process *process, const int fds[3], struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i <= STDERR_FILENO; i++) {
        if (fds[i] < 0)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (process->cwd)
        posix_spawn_file_actions_addchdir_np(&actions, process->cwd);

    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              (process->own_group ? POSIX_SPAWN_SETSID : 0));
    AUTO_STRV char **env = merge_environment(process->env);
    pid_t pid;
    int problem =
        posix_spawnp(&pid, process->argv[0], &actions, &attributes, (char *const *)process->argv, env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = problem;
    return problem ? fail_errno(err, "cannot run %s", process->argv[0]) : pid;
}

int process_wait(pid_t pid, const char *what, int timeout_ms, int *status, struct error *err)
{
    AUTO_FD int ended = pidfd_open(pid, 0);
    int ready =
        ended < 0 ? -1 : (int)TEMP_FAILURE_RETRY(poll(&(struct pollfd){ended, POLLIN}, 1, timeout_ms));
    if (ready < 0)
        return fail_errno(err, "cannot wait for %s", what);
    if (ready == 0)
        return fail(err, ERR_TIMEOUT, "%s did not finish in %d s", what, timeout_ms / 1000);
    TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
    return 0;
}

void process_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

void process_result_clear(struct process_result *result)
{
    buf_clear(&result->output);
    buf_clear(&result->errors);
}

enum {
    WAIT_OUTPUT,
    WAIT_ERRORS,
    WAIT_EXIT,
    WAIT_DEADLINE,
    WAIT_COUNT
};

/* Ends with the program, and not with its pipes, which a daemon that it started may keep open. */
static int collect(const char *name, struct pollfd *waits, size_t limit, struct process_result *result,
                   struct error *err)
{
    struct buf *const targets[] = {[WAIT_OUTPUT] = &result->output, [WAIT_ERRORS] = &result->errors};
    for (;;) {
        if (TEMP_FAILURE_RETRY(poll(waits, WAIT_COUNT, -1)) < 0)
            return fail_errno(err, "cannot wait for %s", name);
        if (waits[WAIT_DEADLINE].revents)
            return fail(err, ERR_TIMEOUT, "%s did not finish in time", name);
        if (waits[WAIT_EXIT].revents && !waits[WAIT_OUTPUT].revents && !waits[WAIT_ERRORS].revents)
            return 0;
        for (int i = WAIT_OUTPUT; i <= WAIT_ERRORS; i++) {
            if (!waits[i].revents)
                continue;
            ssize_t length = read(waits[i].fd, buf_reserve(targets[i], READ_SIZE), READ_SIZE);
            buf_commit(targets[i], (size_t)MAX(length, 0));
            if (length <= 0)
                waits[i].fd = -1;
            if (targets[i]->length > limit)
                return fail(err, ERR_TOO_LARGE, "%s printed more than %zu bytes", name, limit);
        }
    }
}

static volatile sig_atomic_t awaited; /* as kill() takes it, or 0 */

static void end_with_awaited(int number)
{
    if (awaited)
        kill(awaited, SIGKILL);
    _exit(128 + number);
}

void process_end_runs_on_term(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_with_awaited}, NULL);
}

static pid_t start_awaited(const struct process *process, const int fds[3], struct error *err)
{
    sigset_t term, before;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, &before);
    pid_t pid = process_start(process, fds, err);
    if (pid > 0)
        awaited = process->own_group ? -pid : pid;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int process_run(const struct process *process, int64_t timeout_ms, size_t limit,
                struct process_result *result, struct error *err)
{
    AUTO_FD_PAIR int output[2] = {-1, -1}, errors[2] = {-1, -1};
    timeout_ms = MAX(timeout_ms, 1); /* 0 would disarm the timer */
    const struct itimerspec when = {.it_value = {timeout_ms / 1000, timeout_ms % 1000 * 1000000}};
    AUTO_FD int deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    pid_t pid = deadline < 0 || timerfd_settime(deadline, 0, &when, NULL) < 0 ||
                        pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0
                    ? fail_errno(err, "cannot run %s", process->argv[0])
                    : start_awaited(process, (int[]){process->input_fd ?: -1, output[1], errors[1]}, err);
    close_fd(&output[1]);
    close_fd(&errors[1]);
    if (pid < 0)
        return -1;
    AUTO_FD int ended = pidfd_open(pid, 0);
    struct pollfd waits[] = {{output[0], POLLIN}, {errors[0], POLLIN}, {ended, POLLIN}, {deadline, POLLIN}};
    int outcome = ended < 0 ? fail_errno(err, "cannot wait for %s", process->argv[0])
                            : collect(process->argv[0], waits, limit, result, err);
    if (outcome < 0)
        kill(process->own_group ? -pid : pid, SIGKILL);
    awaited = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &result->status, 0));
    return outcome;
}

int process_check(const char *what, const struct process_result *result, struct error *err)
{
    if (result->status == 0)
        return 0;
    const char *said = buf_text(&result->errors), *end = said + result->errors.length;
    while (end > said && isspace((unsigned char)end[-1]))
        end--;
    said = end - said > QUOTED_MAX ? end - QUOTED_MAX : said;
    while (said < end && isspace((unsigned char)*said))
        said++;
    AUTO_FREE char *how = describe_wait_status(result->status);
    return fail(err, ERR_UNAVAILABLE, "%s %s%s%.*s", what, how, said < end ? ": " : "", (int)(end - said),
                said);
}

char *process_locate(const char *program)
{
    if (strchr(program, '/'))
        return *program == '/' ? xstrdup(program) : realpath(program, NULL);
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "");
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, program);
        if (*folder == '/' && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}
