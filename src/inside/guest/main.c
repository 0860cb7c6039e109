/*
 * hutch-guest. model/protocol/launch.h says how it is started.
 *
 * Having built the sandbox, it runs itself again from a read-only mount inside. Otherwise /proc/self/exe
 * would lead the workload to the host's own, writable copy, and PID 1's memory would still hold the
 * host's paths.
 */
#include "inside/guest/adopted.h"
#include "inside/guest/files/live_mounts.h"
#include "inside/guest/net/bridge.h"
#include "inside/guest/net/direct.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/scope.h"
#include "inside/guest/server.h"
#include "inside/isolation/adoption.h"
#include "inside/isolation/packet.h"
#include "inside/isolation/root.h"
#include "inside/isolation/sandbox.h"
#include "inside/isolation/tree.h"
#include "inside/remote/remote_end.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
/*
 * The leak checker traces its own process, which a non-dumpable one forbids. The small quarantine is for
 * tests of flat memory, whose ASAN_OPTIONS do not reach the guest.
 */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=8:detect_leaks=0";
}
#endif

static json_t *read_config(struct error *err)
{
    AUTO_FD int fd = GUEST_FD_CONFIG;
    off_t size = lseek(fd, 0, SEEK_END);
    AUTO_FREE char *text = xmalloc(size > 0 ? (size_t)size : 1);
    json_t *config = NULL;
    if (size > 0 && pread(fd, text, (size_t)size, 0) == size)
        config = json_loadb(text, (size_t)size, 0, NULL);
    if (!config)
        fail(err, ERR_INTERNAL, "the guest cannot read its configuration");
    return config;
}

static int announce_pid(struct error *err)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = GUEST_LOCK_PID, .l_len = 1};
    return fcntl(GUEST_FD_LOCK, F_SETLK, &lock) < 0 ? fail_errno(err, "cannot take the guest's lock") : 0;
}

static _Noreturn void serve_failure(const struct error *failure)
{
    struct error ignored;
    announce_pid(&ignored);
    close(GUEST_FD_LISTEN);
    close(GUEST_FD_LIVE_MOUNTS);
    guest_serve(&(struct guest_setup){.stream_fd = GUEST_FD_STREAM, .listen_fd = -1, .failure = failure});
}

/* The report takes the configuration's place. Returns only on failure. */
static void run_again_inside(const json_t *report, struct error *err)
{
    AUTO_FREE char *text = json_dumps(report, JSON_COMPACT);
    int fd = memfd_create("report", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, text, strlen(text)) >= 0 && dup2(fd, GUEST_FD_CONFIG) >= 0 &&
        fcntl(GUEST_FD_CONFIG, F_SETFD, 0) == 0)
        execl(GUEST_INSIDE, "hutch-guest", "init", (char *)NULL);
    fail_errno(err, "cannot run the guest inside the sandbox");
}

static int resume_direct(json_t *report, struct error *err)
{
    int fd = (int)json_get_integer(report, REPORT_DIRECT_FD, -1);
    if (fd < 0)
        return 0;
    json_object_del(report, REPORT_DIRECT_FD);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return direct_start(fd, err);
}

static _Noreturn void serve(json_t *report)
{
    for (int fd = GUEST_FD_STREAM; fd < GUEST_FD_CONFIG; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    live_mounts_listen(GUEST_FD_LIVE_MOUNTS);
    guest_serve(&(struct guest_setup){
        .stream_fd = GUEST_FD_STREAM, .listen_fd = GUEST_FD_LISTEN, .isolation = report});
}

static _Noreturn void be_init(json_t *report)
{
    struct error err;
    if (!(report = report ?: read_config(&err)) || sandbox_resume(report, &err) < 0 ||
        resume_direct(report, &err) < 0)
        serve_failure(&err);
    limits_restore(report);
    serve(report);
}

static _Noreturn void adopt(const char *id)
{
    struct error err;
    /* The transport's command would not end while we held its stderr. */
    int log = open("guest.log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(log < 0 ? STDIN_FILENO : log, STDERR_FILENO);
    close_fd(&log);
    json_t *config = read_config(&err), *report = config ? adopted_begin(config, id, &err) : NULL;
    if (!report)
        serve_failure(&err);
    serve(report);
}

static _Noreturn void build(bool scoped)
{
    struct error err;
    json_t *config = read_config(&err);
    struct sandbox *sandbox =
        config && limits_prepare(config, scoped, &err) == 0 ? sandbox_enter(config, &err) : NULL;
    json_t *report = sandbox && announce_pid(&err) == 0 ? sandbox_build(sandbox, &err) : NULL;
    if (report) {
        limits_save(report);
#ifdef __SANITIZE_ADDRESS__
        if (root_is_image(config)) /* this build needs libraries that an image lacks */
            be_init(report);
#endif
        run_again_inside(report, &err);
    }
    serve_failure(&err);
}

static int clone_tree(const char *path, bool writable)
{
    struct error err;
    AUTO_FD int tree_fd = tree_clone_from_host(path, writable, &err);
    packet_answer(GUEST_FD_STREAM, tree_fd, tree_fd < 0 ? &err : NULL);
    return tree_fd < 0;
}

int main(int argc, char **argv)
{
    bool scoped = argc == 2 && streq(argv[1], SCOPE_ARGUMENT);
    if ((argc == 1 || scoped) && fcntl(GUEST_FD_CONFIG, F_GET_SEALS) >= 0)
        build(scoped);
    if (argc == 2 && streq(argv[1], "init") && getpid() == 1)
        be_init(NULL);
    if (argc == 3 && streq(argv[1], ADOPTED_ARGUMENT) && fcntl(GUEST_FD_CONFIG, F_GET_SEALS) >= 0)
        adopt(argv[2]);
    if (argc >= 3 && streq(argv[1], "bridge")) /* git adds an argument of its own */
        return bridge_call(argv[2]);
    if (argc == 5 && streq(argv[1], "far"))
        return remote_end_main(argv[2], argv[3], argv[4]);
    if (argc == 4 && streq(argv[1], "clone"))
        return clone_tree(argv[2], streq(argv[3], "rw"));
    fputs("hutch-guest is a part of Hutch, which starts it. Try `hutch --help`.\n", stderr);
    return 2;
}
