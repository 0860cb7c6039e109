/* The child answers with one packet: {"result"} or {"error"}, and perhaps a descriptor. */
#include "inside/guest/process/confined_job.h"

#include "inside/guest/process/child.h"
#include "inside/isolation/isolation.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_FD = 3,
    ANSWER_MAX = 64 << 10,
    DEADLINE_MS = 10000,
};

struct errand {
    struct child child;
    int socket;
    struct watch *watch;
    struct timer *deadline;
    errand_done_fn *done;
    void *context;
};

union one_fd {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static _Noreturn void run(errand_fn *fn, const json_t *arguments, bool demoted)
{
    struct error err;
    struct errand_result result = {.fd = -1};
    bool failed = isolation_confine(&(struct confinement){.demoted = demoted}, &err) < 0 ||
                  fn(arguments, &result, &err) < 0;
    json_t *answer = failed ? json_pack("{s:o}", "error", error_to_json(&err))
                            : json_pack("{s:o*}", "result", result.json);
    char *text = json_dumps(answer, JSON_COMPACT);
    if (!text)
        _exit(EXIT_FAILURE);

    union one_fd control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &result.fd, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){text, strlen(text)}, .msg_iovlen = 1};
    if (result.fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    _exit(sendmsg(ANSWER_FD, &message, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static json_t *receive(int socket, int *fd)
{
    AUTO_FREE char *text = xmalloc(ANSWER_MAX);
    union one_fd control;
    struct msghdr message = {.msg_iov = &(struct iovec){text, ANSWER_MAX},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return NULL;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(int));
    return message.msg_flags & MSG_CTRUNC ? NULL : json_loadb(text, (size_t)length, 0, NULL);
}

static void complete(struct errand *errand, struct errand_result *result, const struct error *err)
{
    errand_done_fn *done = errand->done;
    void *context = errand->context;
    errand_cancel(errand);
    done(context, result, err);
}

static void on_answer(void *context)
{
    struct errand *errand = context;
    struct errand_result result = {.fd = -1};
    AUTO_JSON json_t *answer = receive(errand->socket, &result.fd);
    const json_t *error = json_object_get(answer, "error");
    struct error err;
    if (!answer)
        fail(&err, ERR_UNAVAILABLE, "a helper process in the sandbox ended without an answer");
    else if (error)
        error_from_json(&err, error);
    result.json = json_object_get(answer, "result");
    complete(errand, &result, answer && !error ? NULL : &err);
    close_fd(&result.fd);
}

static void on_deadline(void *context)
{
    struct error err;
    fail(&err, ERR_TIMEOUT, "there was no answer in the sandbox within %d s", DEADLINE_MS / 1000);
    complete(context, NULL, &err);
}

struct errand *errand_start(errand_fn *fn, const json_t *arguments, bool demoted, errand_done_fn *done,
                            void *context, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        fail_errno(err, "cannot create a socket pair");
        return NULL;
    }
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    pid_t pid = child_fork((int[]){-1, -1, -1, [ANSWER_FD] = theirs}, err);
    if (pid < 0)
        return NULL;
    if (pid == 0)
        run(fn, arguments, demoted);

    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){
        .child.keep_running = true, .socket = take_fd(&ours), .done = done, .context = context};
    errand->watch = watch_readable(errand->socket, on_answer, errand);
    errand->deadline = timer_new(on_deadline, errand);
    timer_start(errand->deadline, DEADLINE_MS);
    child_watch(&errand->child, pid);
    return errand;
}

void errand_cancel(struct errand *errand)
{
    if (!errand)
        return;
    child_kill(&errand->child);
    watch_destroy(errand->watch);
    timer_destroy(errand->deadline);
    close_fd(&errand->socket);
    free(errand);
}
