/* Starting hutch-guest so that it owes nothing to its caller, and leaves it nothing to reap. */
#include "placement/local.h"

#include "base/file.h"
#include "isolation/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct spawn {
    const char *program;
    char *const *argv;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int errnum;
};

static int spawn_and_exit(void *context)
{
    struct spawn *spawn = context;
    char *const no_variables[] = {NULL};
    pid_t pid;
    spawn->errnum =
        posix_spawn(&pid, spawn->program, &spawn->actions, &spawn->attributes, spawn->argv, no_variables);
    return 0;
}

/* A go-between orphans the guest. It borrows our memory, which costs a fraction of a fork. */
static int spawn_orphan(struct spawn *spawn)
{
    _Alignas(16) char stack[64 * 1024];
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(spawn_and_exit, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, spawn);
    if (between < 0)
        spawn->errnum = errno;
    else
        waitpid(between, NULL, __WCLONE);
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = spawn->errnum;
    return spawn->errnum ? -1 : 0;
}

static void arrange_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    /* They go by way of numbers above them all, so that placing one cannot overwrite another. */
    int spare = GUEST_FD_END;
    for (int i = 0; i < count; i++)
        spare = fds[i] >= spare ? fds[i] + 1 : spare;
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, fds[i], spare + i);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, spare + i, GUEST_FD_STREAM + i);
    posix_spawn_file_actions_addclosefrom_np(actions, GUEST_FD_STREAM + count);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
}

int local_spawn(const struct site *site, const char *const *argv, const int *fds, int fd_count,
                struct error *err)
{
    AUTO_FREE char *program = install_path(GUEST_PROGRAM);
    struct spawn spawn = {.program = program, .argv = (char *const *)argv};
    posix_spawn_file_actions_init(&spawn.actions);
    posix_spawn_file_actions_addfchdir_np(&spawn.actions, site->dir_fd);
    posix_spawn_file_actions_addchdir_np(&spawn.actions, LOCAL_FOLDER);
    arrange_descriptors(&spawn.actions, fds, fd_count);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&spawn.attributes);
    posix_spawnattr_setsigdefault(&spawn.attributes, &all);
    posix_spawnattr_setsigmask(&spawn.attributes, &none);
    posix_spawnattr_setflags(&spawn.attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int result = spawn_orphan(&spawn) < 0 ? fail_errno(err, "cannot run %s", program) : 0;
    posix_spawnattr_destroy(&spawn.attributes);
    posix_spawn_file_actions_destroy(&spawn.actions);
    return result;
}
