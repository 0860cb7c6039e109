/*
 * Stands in for a keeper that was taken over, for tests/e2e/test_keeper_taken_over.py. It starts and is
 * confined as the real one is. Then it answers each line of JSON that comes on the keeper's socket:
 *
 *   {"try": NAME, "path", "other", "number"}   {"errno"} of one of the attempts below
 *   {"ask": OP, "members"}                     the monitor's {"result", "fd"} or {"error"}
 *   {}                                         all that it was told
 */
#include "confined/keeper/core/confinement.h"
#include "confined/link/monitor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

RECORD(order, (TEXT, attempt, .key = "try"), (TEXT, path, .otherwise_text = ""),
       (TEXT, other, .otherwise_text = ""), (INTEGER, number), (TEXT, ask), (JSON, members));

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = address_of(path);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&address, sizeof(address));
}

static int send_from_pair(int type, const char *path)
{
    struct sockaddr_un address = address_of(path);
    int pair[2];
    return socketpair(AF_UNIX, type, 0, pair)
               ?: (int)sendto(pair[0], "x", 1, 0, (struct sockaddr *)&address, sizeof(address));
}

static long attempt(const char *name, const char *path, const char *other, int number)
{
// clang-format off
#define ATTEMPT(known, call) if (streq(name, known)) return call
    ATTEMPT("read", open(path, O_RDONLY | O_NONBLOCK));
    ATTEMPT("write", open(path, O_WRONLY | O_NONBLOCK));
    ATTEMPT("create", open(path, O_RDONLY | O_CREAT, 0700));
    ATTEMPT("empty", open(path, O_RDONLY | O_TRUNC | O_NONBLOCK));
    ATTEMPT("truncate", truncate(path, 0));
    ATTEMPT("remove", unlink(path));
    ATTEMPT("rename", rename(path, other));
    ATTEMPT("link", link(path, other));
    ATTEMPT("symlink", symlink("/", path));
    ATTEMPT("mkdir", mkdir(path, 0700));
    ATTEMPT("chmod", chmod(path, 0777));
    ATTEMPT("touch", utimensat(AT_FDCWD, path, NULL, 0));
    ATTEMPT("mark", setxattr(path, "user.mark", "x", 1, 0));
    ATTEMPT("run", execl(path, path, NULL));
    ATTEMPT("connect", connect_to(path));
    ATTEMPT("send", send_from_pair(SOCK_DGRAM, path));
    ATTEMPT("send raw", send_from_pair(SOCK_RAW, path));
    ATTEMPT("signal", kill(number, SIGTERM));
    ATTEMPT("aim SIGIO", fcntl(KEEPER_HANDOVER_FD, F_SETOWN, number));
    ATTEMPT("aim SIGURG", ioctl(KEEPER_HANDOVER_FD, SIOCSPGRP, &number));
    ATTEMPT("trace", ptrace(PTRACE_SEIZE, number, NULL, NULL));
    ATTEMPT("limit", prlimit(number, RLIMIT_NOFILE, &(struct rlimit){0}, NULL));
    ATTEMPT("unlock", fcntl(MONITOR_LOCK_FD, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}));
    ATTEMPT("hide", close(dup(MONITOR_LOCK_FD)));
    ATTEMPT("write fd", write(number, "data", 4));
    ATTEMPT("read fd", read(number, &(char){0}, 1));
    ATTEMPT("chmod fd", fchmod(number, 0700));
    // clang-format on
    abort();
}

struct asking {
    json_t *answer;
    bool done;
};

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct asking *asking = context;
    asking->done = true;
    asking->answer =
        err ? json_pack("{so}", "error", error_to_json(err))
            : json_pack("{sO si}", "result", result, "fd", monitor_take_fd(result, &(struct error){0}));
}

static json_t *obey(const struct order *order)
{
    struct asking asking = {0};
    if (order->attempt)
        return json_pack("{si}", "errno",
                         attempt(order->attempt, order->path, order->other, (int)order->number) < 0 ? errno
                                                                                                    : 0);
    if (!order->ask)
        return json_pack("{so so}", "startup", record_write(&keeper_startup_record, monitor_startup()),
                         "environment", json_from_strv(environ));
    monitor_call(order->ask, json_incref(order->members), on_answer, &asking);
    loop_until(&asking.done);
    return asking.answer;
}

static void ignore_config(void *context, json_t *config)
{
}

int main(void)
{
    struct error err;
    if (monitor_connect(ignore_config, NULL, &err) < 0)
        return 2;
    AUTO_FREE char *folder =
        xasprintf("%s/sandboxes/%s", monitor_startup()->state_root, monitor_startup()->name);
    keeper_confine(folder);

    AUTO_FREE char *line = NULL;
    for (size_t size = 0; poll(&(struct pollfd){MONITOR_LISTEN_FD, POLLIN}, 1, -1) > 0;) {
        FILE *test = fdopen(accept4(MONITOR_LISTEN_FD, NULL, NULL, 0), "r");
        while (test && getline(&line, &size, test) > 0) {
            AUTO_JSON json_t *json = json_loads(line, 0, NULL);
            RECORD_FROM(order, order, json);
            AUTO_JSON json_t *answer = obey(&order);
            AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
            dprintf(fileno(test), "%s\n", text);
        }
        if (test)
            fclose(test);
    }
    return 1;
}
