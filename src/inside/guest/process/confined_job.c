#include "inside/guest/process/confined_job.h"

#include "inside/guest/process/child.h"
#include "inside/isolation/isolation.h"
#include "inside/isolation/packet.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_FD = 3,
    DEADLINE_MS = 10000,
};

struct confined_job {
    struct child child;
    int socket;
    struct watch *watch;
    struct timer *deadline;
    confined_job_done_fn *done;
    void *context;
};

static _Noreturn void run(confined_job_fn *fn, const void *argument, bool demoted)
{
    struct error err;
    int fd = -1;
    bool failed =
        isolation_confine(&(struct confinement){.demoted = demoted}, &err) < 0 || fn(argument, &fd, &err) < 0;
    packet_answer(ANSWER_FD, fd, failed ? &err : NULL);
    _exit(EXIT_SUCCESS);
}

static void complete(struct confined_job *job, int *fd, const struct error *err)
{
    confined_job_done_fn *done = job->done;
    void *context = job->context;
    confined_job_cancel(job);
    done(context, fd, err);
}

static void on_answer(void *context)
{
    struct confined_job *job = context;
    AUTO_PACKET struct packet answer = PACKET_EMPTY;
    struct error err;
    int status = packet_receive(job->socket, 0, &answer, &err);
    if (!answer.body)
        fail(&err, ERR_UNAVAILABLE, "a helper process in the sandbox ended without an answer");
    complete(job, &answer.fds[0], status < 0 ? &err : NULL);
}

static void on_deadline(void *context)
{
    complete(context, &(int){-1},
             FAILURE(ERR_TIMEOUT, "there was no answer in the sandbox within %d s", DEADLINE_MS / 1000));
}

struct confined_job *confined_job_start(confined_job_fn *fn, const void *argument, bool demoted,
                                        confined_job_done_fn *done, void *context, struct error *err)
{
    AUTO_FD_PAIR int sockets[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0) {
        fail_errno(err, "cannot create a socket pair");
        return NULL;
    }
    pid_t pid = child_fork((int[]){-1, -1, -1, [ANSWER_FD] = sockets[1]}, err);
    if (pid < 0)
        return NULL;
    if (pid == 0)
        run(fn, argument, demoted);

    struct confined_job *job = NEW(struct confined_job);
    *job = (struct confined_job){
        .child.keep_running = true, .socket = take_fd(&sockets[0]), .done = done, .context = context};
    job->watch = watch_readable(job->socket, on_answer, job);
    job->deadline = timer_after(DEADLINE_MS, on_deadline, job);
    child_watch(&job->child, pid);
    return job;
}

void confined_job_cancel(struct confined_job *job)
{
    if (!job)
        return;
    child_kill(&job->child);
    watch_destroy(job->watch);
    timer_destroy(job->deadline);
    close_fd(&job->socket);
    free(job);
}
