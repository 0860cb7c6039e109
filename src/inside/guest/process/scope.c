/*
 * `systemd-run --scope` moves itself into the scope and then becomes its command, descriptors and all. We
 * stay behind as its parent, to tell the keeper why if it fails. Meanwhile its stderr is a file of ours,
 * and the log waits on stdout.
 */
#include "inside/guest/process/scope.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    ANSWER_MS = 8000,
    COMPLAINT_MAX = 512,
};

/* systemd-run names itself by its pid, which means another process unless systemd shares our numbers. */
static bool runs_under_systemd(void)
{
    AUTO_BUF struct buf name = {0};
    struct error hidden; /* as by the mount option hidepid */
    return access("/run/systemd/system", F_OK) == 0 &&
           (file_read(AT_FDCWD, "/proc/1/comm", 64, &name, &hidden) < 0 ||
            streq(buf_text(&name), "systemd\n"));
}

/* systemd delegates nothing of v1 to an ordinary user. */
bool scope_is_needed(void)
{
    struct statfs cgroups;
    return runs_under_systemd() && (geteuid() == 0 || (statfs("/sys/fs/cgroup", &cgroups) == 0 &&
                                                       cgroups.f_type == CGROUP2_SUPER_MAGIC));
}

static _Noreturn void run_in_scope(const struct config *config, int complaints)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
    dup2(complaints, STDERR_FILENO);
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
    setenv("XDG_RUNTIME_DIR", xasprintf("/run/user/%u", (unsigned)geteuid()), 1);
    /* A scope's default TasksMax may lie below --pids, and once it is reached PID 1 cannot fork. */
    char **argv = strv_join(ARGV("systemd-run", geteuid() == 0 ? "--system" : "--user", "--scope", "--quiet",
                                 "--collect", "--property=Delegate=yes",
                                 xasprintf("--description=Hutch sandbox %s", config->name),
                                 config->limits.pids ? "--property=TasksMax=infinity" : NULL),
                            ARGV("--", install_path(GUEST_PROGRAM), SCOPE_ARGUMENT));
    execvp(argv[0], argv);
    perror("cannot run systemd-run");
    _exit(EXIT_FAILURE);
}

int scope_hand_over(const struct config *config, struct error *err)
{
    AUTO_FD int complaints = memfd_create("stderr", MFD_CLOEXEC);
    pid_t pid = complaints < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(err, "cannot start systemd-run");
    if (pid == 0)
        run_in_scope(config, complaints);

    int status = -1;
    bool ended = process_wait(pid, "systemd-run", ANSWER_MS, &status, err) == 0;
    if (!ended)
        process_kill(pid);
    if (status == 0)
        _exit(EXIT_SUCCESS);

    char said[COMPLAINT_MAX] = "";
    if (pread(complaints, said, sizeof(said) - 1, 0) <= 0)
        snprintf(said, sizeof(said), "%s", ended ? "systemd-run failed" : "it does not answer");
    fail(err, ERR_UNAVAILABLE, "limits cannot be enforced, as systemd gave no cgroup: %.*s",
         (int)strcspn(said, "\n"), said);
    return error_hint(err, "an ordinary user needs a systemd session: log in directly, or run `sudo loginctl "
                           "enable-linger $USER`");
}

void scope_arrive(void)
{
    dup2(STDOUT_FILENO, STDERR_FILENO);
    dup2(STDIN_FILENO, STDOUT_FILENO); /* /dev/null */
    *environ = NULL;
}
