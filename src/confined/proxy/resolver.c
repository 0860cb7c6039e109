#include "confined/proxy/resolver.h"

#include "confined/link/monitor.h"
#include "confined/resolver/answer.h"
#include "lib/base/text.h"

#include <netdb.h>
#include <sys/queue.h>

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
    struct channel *starting; /* the call to the monitor */
    int fd;
    struct watch *readable; /* NULL, as `starting` is, in a free slot */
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

/* The process ends when its socket closes, even amid a lookup. */
static void worker_end(void *context)
{
    struct worker *worker = context;
    channel_cancel(TAKE(worker->starting));
    timer_destroy(TAKE(worker->idle));
    watch_destroy(TAKE(worker->readable));
    close_fd(&worker->fd);
    timer_start(worker->resolver->dispatch, 0);
}

static void worker_fail(struct worker *worker, const char *why)
{
    struct error *err = FAILURE(ERR_UNAVAILABLE, "%s", why);
    worker_end(worker);
    if (worker->job)
        job_report(worker->job, NULL, err);
}

static void send_name(struct worker *worker)
{
    timer_stop(worker->idle);
    if (send(worker->fd, worker->job->name, strlen(worker->job->name), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        worker_fail(worker, "the resolver process ended");
}

static void on_answer(void *context)
{
    struct worker *worker = context;
    struct resolver_answer answer;
    if (recv(worker->fd, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) || !worker->job) {
        worker_fail(worker, "the resolver process ended");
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

static void on_started(void *context, json_t *result, const struct error *err)
{
    struct worker *worker = context;
    struct error why;
    worker->starting = NULL;
    if (err || (worker->fd = monitor_take_fd(result, &why)) < 0) {
        worker_fail(worker, (err ?: &why)->message);
        return;
    }
    worker->readable = watch_readable(worker->fd, on_answer, worker);
    worker->idle = timer_new(worker_end, worker);
    send_name(worker);
}

/* An idle worker, or else a free slot, or else NULL. */
static struct worker *find_worker(struct resolver *resolver)
{
    struct worker *free_slot = NULL;
    FOR_EACH(worker, resolver->workers) {
        if (!worker->readable && !worker->starting)
            free_slot = worker;
        else if (!worker->job)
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
    if (!worker->readable)
        *worker = (struct worker){resolver, monitor_call("resolver", NULL, on_started, worker), .fd = -1};
    job->worker = worker;
    worker->job = job;
    if (worker->readable)
        send_name(worker);
}

static void on_deadline(void *context)
{
    struct job *job = context;
    if (job->worker)
        worker_end(job->worker);
    job_report(job, NULL, FAILURE(ERR_TIMEOUT, "no answer came within %d s", LOOKUP_MS / 1000));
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
    *job = (struct job){
        .resolver = resolver, .deadline = timer_after(LOOKUP_MS, on_deadline, job), .name = xstrdup(name)};
    TAILQ_INSERT_TAIL(&resolver->jobs, job, link);
    resolver->job_count++;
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
