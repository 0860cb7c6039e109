/* What a process can still do once it is confined as a keeper is. Each attempt is made in a child. */
#include "confined/keeper/core/privileges.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "seeded.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char root[] = "/tmp/hutch-test-XXXXXX";
static int root_fd;
static struct site site = {"box", root};

static int set_up(void **state)
{
    struct error err;
    if (!mkdtemp(root) || (root_fd = open(root, O_RDONLY)) < 0 ||
        make_folders(root_fd, "sandboxes/box", 0700, &err) < 0 ||
        make_folders(root_fd, "sandboxes/other", 0700, &err) < 0)
        return -1;
    site.dir_fd = openat(root_fd, "sandboxes/box", O_RDONLY);
    site.config = json_pack("{ss}", "placement", "local");
    return file_replace(root_fd, "kept", "x", 1, false, &err);
}

static int tear_down(void **state)
{
    return remove_tree(AT_FDCWD, root, &(struct error){0});
}

/* The errno of a system call, or 0. */
static int attempt(long number, long first, long second, long third, long fourth)
{
    pid_t child = fork();
    if (child == 0) {
        privileges_confine_keeper(&site);
        _exit(syscall(number, first, second, third, fourth, 0L, 0L) < 0 ? errno : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int attempt_on(long number, const char *path, long argument)
{
    return attempt(number, root_fd, (long)path, argument, 0600);
}

static void dangerous_calls_are_refused(void **state)
{
    static const long calls[] = {
        SYS_execve, SYS_execveat,    SYS_mount,  SYS_open_tree,         SYS_unshare,        SYS_setns,
        SYS_bpf,    SYS_init_module, SYS_keyctl, SYS_process_vm_readv,  SYS_io_uring_setup, SYS_setuid,
        SYS_chroot, SYS_fchownat,    SYS_capset, SYS_open_by_handle_at,
#ifndef __SANITIZE_ADDRESS__
        SYS_ptrace,
#endif
    };
    FOR_EACH(call, calls)
        assert_int_equal(attempt(*call, -1, 0, 0, 0), ENOSYS);
    assert_int_equal(attempt(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0), EPERM);
}

static void only_its_own_folder_and_the_artifacts_can_be_changed(void **state)
{
    assert_int_equal(attempt_on(SYS_openat, "sandboxes/box/new", O_WRONLY | O_CREAT), 0);
    assert_int_equal(attempt_on(SYS_mkdirat, "artifacts/box", 0700), 0);
    assert_int_equal(attempt_on(SYS_openat, "kept", O_RDONLY), 0);

    assert_int_equal(attempt_on(SYS_openat, "kept", O_WRONLY), EACCES);
    assert_int_equal(attempt_on(SYS_unlinkat, "kept", 0), EACCES);
    assert_int_equal(attempt_on(SYS_openat, "sandboxes/other/new", O_WRONLY | O_CREAT), EACCES);
    assert_int_equal(symlinkat("../../kept", site.dir_fd, "link"), 0);
    assert_int_equal(attempt_on(SYS_openat, "sandboxes/box/link", O_WRONLY), EACCES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dangerous_calls_are_refused),
        cmocka_unit_test(only_its_own_folder_and_the_artifacts_can_be_changed),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
