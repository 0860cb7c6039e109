#include "confined/proxy/resolver.h"

#include "confined/resolver/answer.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORKERS_MAX = 16,
    NAMES_MAX = 512,
    LOOKUP_MS = 20 * 1000, /* with the wait for a worker; enough for glibc to try three servers */
    IDLE_MS = 1000,
};

struct lookup {
    LIST_ENTRY(lookup) link;
    struct job *job;
    lookup_fn *done;
    void *context;
};

/* One name, and all who wait for it. Once a worker has it, it runs on even if nobody does. */
struct job {
    TAILQ_ENTRY(job) link;
    LIST_HEAD(, lookup) lookups;
    struct resolver *resolver;
    struct worker *worker;
    struct timer *deadline;
    char *name;
    bool reporting;
};

struct worker {
    struct resolver *resolver;
    pid_t pid; /* 0 in a free slot */
    int pidfd;
    int fd; /* -1 once it has been killed */
    struct watch *readable, *exited;
    struct timer *idle;
    struct job *job;
};

struct resolver {
    TAILQ_HEAD(, job) jobs;
    size_t job_count;
    struct timer *dispatch;
    struct worker workers[WORKERS_MAX];
};

static void job_unlink(struct job *job)
{
    TAILQ_REMOVE(&job->resolver->jobs, job, link);
    job->resolver->job_count--;
    if (job->worker)
        job->worker->job = NULL;
}

static void job_free(struct job *job)
{
    timer_destroy(job->deadline);
    free(job->name);
    free(job);
}

static void job_report(struct job *job, const struct address_list *addresses, struct error *err)
{
    if (err)
        error_prefix(err, "cannot look up %s", job->name);
    job_unlink(job);
    job->reporting = true;
    for (struct lookup *lookup; (lookup = LIST_FIRST(&job->lookups));) {
        LIST_REMOVE(lookup, link);
        lookup->done(lookup->context, addresses, err);
        free(lookup);
    }
    job_free(job);
}

/* The slot stays taken until the process has been reaped. */
static void worker_kill(void *context)
{
    struct worker *worker = context;
    if (worker->fd < 0)
        return;
    kill(worker->pid, SIGKILL);
    timer_destroy(TAKE(worker->idle));
    watch_destroy(TAKE(worker->readable));
    close_fd(&worker->fd);
}

static void worker_reap(struct worker *worker)
{
    worker_kill(worker);
    watch_destroy(worker->exited);
    close_fd(&worker->pidfd);
    while (waitpid(worker->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    worker->pid = 0;
}

static void on_worker_exit(void *context)
{
    struct worker *worker = context;
    worker_reap(worker);
    timer_start(worker->resolver->dispatch, 0);
    if (worker->job) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "the resolver process ended");
        job_report(worker->job, NULL, &err);
    }
}

static void on_answer(void *context)
{
    struct worker *worker = context;
    struct resolver_answer answer;
    if (recv(worker->fd, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) || !worker->job) {
        worker_kill(worker);
        return;
    }
    timer_start(worker->idle, IDLE_MS);
    timer_start(worker->resolver->dispatch, 0);
    if (answer.addresses.count > 0) {
        job_report(worker->job, &answer.addresses, NULL);
        return;
    }
    struct error err;
    fail(&err, ERR_NOT_FOUND, "%s",
         answer.status == EAI_SYSTEM ? strerror(answer.errnum) : gai_strerror(answer.status ?: EAI_NODATA));
    error_hint(&err, "check the name, and that the host itself can look it up");
    job_report(worker->job, NULL, &err);
}

static int worker_start(struct resolver *resolver, struct worker *worker, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot start a resolver process");
    AUTO_FD int ours = pair[0];
    AUTO_FD int theirs = pair[1];
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return fail_errno(err, "cannot start a resolver process");
    if (pid == 0)
        resolver_worker_run(theirs, parent);

    *worker =
        (struct worker){.resolver = resolver, .pid = pid, .pidfd = pidfd_open(pid, 0), .fd = take_fd(&ours)};
    if (worker->pidfd < 0) {
        fail_errno(err, "cannot watch a resolver process");
        worker_reap(worker);
        return -1;
    }
    worker->readable = watch_readable(worker->fd, on_answer, worker);
    worker->exited = watch_readable(worker->pidfd, on_worker_exit, worker);
    worker->idle = timer_new(worker_kill, worker);
    return 0;
}

/* An idle worker, or else a free slot, or else NULL. */
static struct worker *find_worker(struct resolver *resolver)
{
    struct worker *free_slot = NULL;
    FOR_EACH(worker, resolver->workers) {
        if (!worker->pid)
            free_slot = worker;
        else if (worker->fd >= 0 && !worker->job)
            return worker;
    }
    return free_slot;
}

static void on_dispatch(void *context)
{
    struct resolver *resolver = context;
    struct job *job = TAILQ_FIRST(&resolver->jobs);
    while (job && job->worker)
        job = TAILQ_NEXT(job, link);
    struct worker *worker = find_worker(resolver);
    if (!job || !worker)
        return;
    timer_start(resolver->dispatch, 0);
    struct error err;
    if (!worker->pid && worker_start(resolver, worker, &err) < 0) {
        err.code = ERR_UNAVAILABLE;
        job_report(job, NULL, &err);
        return;
    }
    job->worker = worker;
    worker->job = job;
    timer_stop(worker->idle);
    if (send(worker->fd, job->name, strlen(job->name), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        worker_kill(worker);
}

static void on_deadline(void *context)
{
    struct job *job = context;
    if (job->worker)
        worker_kill(job->worker);
    struct error err;
    fail(&err, ERR_TIMEOUT, "no answer came within %d s", LOOKUP_MS / 1000);
    job_report(job, NULL, &err);
}

static struct job *job_for(struct resolver *resolver, const char *name)
{
    struct job *job;
    TAILQ_FOREACH(job, &resolver->jobs, link)
        if (streq(job->name, name))
            return job;
    if (resolver->job_count == NAMES_MAX)
        return NULL;
    job = NEW(struct job);
    *job = (struct job){.resolver = resolver, .deadline = timer_new(on_deadline, job), .name = xstrdup(name)};
    TAILQ_INSERT_TAIL(&resolver->jobs, job, link);
    resolver->job_count++;
    timer_start(job->deadline, LOOKUP_MS);
    timer_start(resolver->dispatch, 0);
    return job;
}

struct lookup *lookup_start(struct resolver *resolver, const char *name, lookup_fn *done, void *context,
                            struct error *err)
{
    struct job *job = job_for(resolver, name);
    if (!job) {
        fail(err, ERR_TOO_LARGE, "cannot look up %s: %d names are being looked up already", name, NAMES_MAX);
        error_hint(err, "try again when some have been answered");
        return NULL;
    }
    struct lookup *lookup = NEW(struct lookup);
    *lookup = (struct lookup){.job = job, .done = done, .context = context};
    LIST_INSERT_HEAD(&job->lookups, lookup, link);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (!lookup)
        return;
    struct job *job = lookup->job;
    LIST_REMOVE(lookup, link);
    free(lookup);
    if (LIST_EMPTY(&job->lookups) && !job->worker && !job->reporting) {
        job_unlink(job);
        job_free(job);
    }
}

struct resolver *resolver_create(void)
{
    struct resolver *resolver = NEW(struct resolver);
    TAILQ_INIT(&resolver->jobs);
    resolver->dispatch = timer_new(on_dispatch, resolver);
    return resolver;
}
