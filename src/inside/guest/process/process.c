/*
 * PID 1's side of a subreaper. The workload can kill that: the program then becomes our own child, so its
 * status still arrives, and its session stands in for the tree.
 */
#include "inside/guest/process/process.h"

#include "inside/guest/adopted.h"
#include "inside/guest/process/child.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/procfs.h"
#include "inside/guest/process/subreaper.h"
#include "inside/guest/process/tasks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REPORTS_MAX = 3, /* of an honest subreaper; the workload can trace one that is becoming root */
    GRACE_MS = 1000,
    SWEEP_MS = 20,
    UNKILLABLE_MS = 10000, /* a process stuck in the kernel outlasts even KILL */
};

struct process {
    const struct process_events *events; /* NULL once released */
    void *context;
    struct child subreaper, orphan;
    int report_fd;
    struct watch *reports;
    struct timer *sweep;
    pid_t pid;
    sigset_t early_signals; /* asked for before `pid` was known */
    int64_t oom_kills, ending_since, grace_ms;
    json_t *ended; /* where to name what has to be killed, or NULL */
    struct error *failure;
    struct process_exit exit;
    bool started, exited, gone;
    bool told_started, told_exited, told_gone, telling;
};

static void destroy(struct process *process)
{
    /* Should an adopted guest be killed, the jobs that a command left are found by their subreaper. */
    (adopted() ? child_forget : child_kill)(&process->subreaper);
    child_forget(&process->orphan);
    watch_destroy(process->reports);
    close_fd(&process->report_fd);
    timer_destroy(process->sweep);
    json_decref(process->ended);
    free(process->failure);
    free(process);
}

/* True the first time that it finds `fact` true. */
static bool is_news(bool fact, bool *told)
{
    bool news = fact && !*told;
    *told |= fact;
    return news;
}

/* Every callback ends here. It may free the process. */
static void tell(struct process *process)
{
    process->telling = true;
    if (is_news(process->started, &process->told_started) && process->events && process->events->started)
        process->events->started(process->context, process->pid);
    if (is_news(process->exited, &process->told_exited) && process->events)
        process->events->exited(process->context, &process->exit);
    if (is_news(process->gone, &process->told_gone) && process->events && process->events->gone)
        process->events->gone(process->context);
    process->telling = false;
    if (!process->events && (process->gone || !process->ending_since))
        destroy(process);
}

static void note_exit(struct process *process, int status)
{
    if (process->exited)
        return;
    bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    process->exited = true;
    process->exit = (struct process_exit){
        .exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
        .status = status,
        .out_of_memory = killed && !process->ending_since && limits_oom_kills() > process->oom_kills,
    };
}

static void note_failure(struct process *process, int exit_code, const struct error *err)
{
    if (process->exited)
        return;
    process->exited = true;
    process->failure = NEW(struct error);
    fail(process->failure, err->code, "%.*s", (int)sizeof(err->message) - 1, err->message);
    error_hint(process->failure, "%.*s", (int)sizeof(err->hint) - 1, err->hint);
    process->exit = (struct process_exit){.failure = process->failure, .exit_code = exit_code};
}

static size_t signal_tree(const struct process *process, int signal_number)
{
    pid_t subreaper = process->subreaper.pid;
    return procfs_signal_tree(subreaper, subreaper ? 0 : process->pid, signal_number);
}

static void note_pid(struct process *process, pid_t pid)
{
    if (process->pid || pid <= 1)
        return;
    process->pid = pid;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&process->early_signals, number) == 1)
            process_signal(process, number);
}

static void read_reports(struct process *process)
{
    struct subreaper_report report;
    for (int i = 0; i < REPORTS_MAX; i++) {
        ssize_t got = read(process->report_fd, &report, sizeof(report));
        if (got != sizeof(report)) {
            watch_enable(process->reports, got < 0);
            return;
        }
        if (report.kind == SUBREAPER_FORKED)
            note_pid(process, report.value);
        else if (report.kind == SUBREAPER_STARTED)
            process->started = true;
        else if (report.kind == SUBREAPER_FAILED)
            note_failure(process, report.value, &report.err);
        else
            note_exit(process, report.value);
    }
}

static void on_report(void *context)
{
    read_reports(context);
    tell(context);
}

static void on_orphan_exit(void *context, int status)
{
    struct process *process = context;
    note_exit(process, status);
    process->gone = signal_tree(process, 0) == 0;
    tell(process);
}

/* A subreaper is reaped before the children that it leaves us, since waitpid() takes the oldest first. */
static void on_subreaper_exit(void *context, int status)
{
    struct process *process = context;
    read_reports(process);
    watch_enable(process->reports, false);
    if (!process->exited && process->pid) {
        process->started = true;
        child_watch(&process->orphan, process->pid);
    } else {
        note_failure(process, 0, FAILURE(ERR_UNAVAILABLE, "the command was killed before it could start"));
        process->gone = status == 0 || signal_tree(process, 0) == 0;
    }
    tell(process);
}

/* KILL is repeated, since a process may fork while the tree is being listed. */
static void on_sweep(void *context)
{
    struct process *process = context;
    if (process->gone)
        return;
    int64_t elapsed = loop_now() - process->ending_since;
    int64_t grace_left = process->grace_ms - elapsed;
    if (grace_left <= 0 && process->ended) {
        procfs_name_tree(process->subreaper.pid, process->subreaper.pid ? 0 : process->pid, process->ended);
        json_decref(TAKE(process->ended));
    }
    size_t left = signal_tree(process, grace_left > 0 ? 0 : SIGKILL);
    if ((left == 0 && !process->subreaper.pid) || -grace_left > UNKILLABLE_MS) {
        note_exit(process, W_EXITCODE(0, SIGKILL));
        process->gone = true;
    } else {
        /* A live subreaper tells us by exiting, so there is nothing to look for during the grace. */
        timer_start(process->sweep, process->subreaper.pid ? MAX(grace_left, SWEEP_MS) : SWEEP_MS);
    }
    tell(process);
}

struct process *process_launch(const struct program *program, const int stdio[3],
                               const struct process_events *events, void *context, struct error *err)
{
    AUTO_FD_PAIR int reports[2] = {-1, -1};
    if (pipe2(reports, O_CLOEXEC | O_NONBLOCK) < 0) {
        fail_errno(err, "cannot create a pipe");
        return NULL;
    }
    pid_t pid = child_fork((int[]){stdio[0], stdio[1], stdio[2], [SUBREAPER_REPORT_FD] = reports[1]}, err);
    if (pid < 0)
        return NULL;
    if (pid == 0)
        subreaper_run(program);

    struct process *process = NEW(struct process);
    *process = (struct process){
        .events = events,
        .context = context,
        .subreaper = {.keep_running = true, .exited = on_subreaper_exit, .context = process},
        .orphan = {.exited = on_orphan_exit, .context = process},
        .report_fd = take_fd(&reports[0]),
        .oom_kills = limits_oom_kills(),
        .grace_ms = GRACE_MS,
    };
    process->reports = watch_readable(process->report_fd, on_report, process);
    child_watch(&process->subreaper, pid);
    return process;
}

struct process *process_launch_piped(const struct program *program, int *output,
                                     const struct process_events *events, void *context, struct error *err)
{
    AUTO_FD int theirs = -1;
    if (process_pipe(output, &theirs, err) < 0)
        return NULL;
    struct process *process = process_launch(program, (int[]){-1, theirs, theirs}, events, context, err);
    if (!process)
        close_fd(output);
    return process;
}

void process_signal(struct process *process, int signal_number)
{
    if (!process->pid)
        sigaddset(&process->early_signals, signal_number);
    else if (!process->exited)
        task_signal_group(process->pid, process->subreaper.pid, signal_number);
}

void process_end(struct process *process)
{
    if (process->ending_since || process->gone)
        return;
    process->ending_since = loop_now();
    if (process->pid)
        signal_tree(process, SIGTERM);
    else
        process_signal(process, SIGTERM);
    process->sweep = timer_after(SWEEP_MS, on_sweep, process);
}

void process_allow_grace(struct process *process, int64_t milliseconds, json_t *ended)
{
    process->grace_ms = milliseconds;
    json_decref(process->ended);
    process->ended = json_incref(ended);
}

void process_release(struct process *process)
{
    if (!process)
        return;
    process->events = NULL;
    if (!process->telling)
        tell(process);
}

int process_pipe(int *read_end, int *write_end, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    fchmod(ends[0], 0666); /* it has no name, so only those who hold it can reach it */
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}
