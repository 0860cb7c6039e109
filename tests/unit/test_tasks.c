/* Signalling processes that were found in /proc, as an adopted guest does among strangers. */
#include "inside/guest/process/tasks.h"
#include "seeded.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* It leads a group, and ends by itself if a test fails. */
static struct task start_child(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        alarm(60);
        pause();
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(setpgid(pid, pid), 0);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read_own(&memory);
    assert_int_equal(tasks.count, 1);
    assert_int_equal(tasks.items[0].pid, pid);
    return tasks.items[0];
}

/* Of two fatal signals, the status names the first that was sent. */
static void assert_ended_by(pid_t pid, int signal_number)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), signal_number);
}

static void a_later_process_with_the_same_number_is_spared(void **state)
{
    struct task child = start_child(), earlier = child;
    assert_true(child.born > 0);
    earlier.born--;
    assert_false(task_signal(&earlier, SIGKILL));
    assert_true(task_signal(&child, SIGTERM));
    assert_ended_by(child.pid, SIGTERM);
    assert_false(task_signal(&child, SIGTERM));
}

/* To a second child, the first is a stranger unless it names us as the parent. */
static void signal_group_from_sibling(pid_t leader, pid_t parent, int signal_number)
{
    pid_t pid = fork();
    if (pid == 0) {
        task_signal_group(leader, parent, signal_number);
        _exit(EXIT_SUCCESS);
    }
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void a_group_is_signalled_only_while_its_leader_is_ours(void **state)
{
    pid_t leader = start_child().pid;
    signal_group_from_sibling(leader, 0, SIGKILL);
    signal_group_from_sibling(leader, getpid(), SIGTERM);
    assert_ended_by(leader, SIGTERM);

    leader = start_child().pid;
    task_signal_group(leader, 0, SIGTERM);
    assert_ended_by(leader, SIGTERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_process_with_the_same_number_is_spared),
        cmocka_unit_test(a_group_is_signalled_only_while_its_leader_is_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
