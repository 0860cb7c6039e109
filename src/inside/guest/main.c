/*
 * hutch-guest. model/protocol/launch.h says how it is started.
 *
 * Having built the sandbox, it runs itself again from a read-only mount inside. Otherwise /proc/self/exe
 * would lead the workload to the host's own, writable copy, and PID 1's memory would still hold the
 * host's paths.
 */
#include "inside/guest/adopted.h"
#include "inside/guest/files/file_requests.h"
#include "inside/guest/net/bridge.h"
#include "inside/guest/net/listen.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/scope.h"
#include "inside/guest/process/workload_caps.h"
#include "inside/guest/server.h"
#include "inside/isolation/adoption.h"
#include "inside/isolation/isolation.h"
#include "inside/isolation/packet.h"
#include "inside/isolation/root.h"
#include "inside/isolation/sandbox.h"
#include "inside/isolation/tree.h"
#include "inside/remote/remote_end.h"
#include "lib/base/text.h"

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

/* What crosses that exec. */
RECORD(handover, (JSON, isolation), (INTEGER, direct_fd), (OBJECT(cgroup_fds), cgroups));

static struct config config;
static struct launch_place place;

static json_t *read_json(struct error *err)
{
    int fd = GUEST_FD_CONFIG;
    off_t size = lseek(fd, 0, SEEK_END);
    AUTO_FREE char *text = xmalloc(size > 0 ? (size_t)size : 1);
    json_t *json = NULL;
    if (size > 0 && pread(fd, text, (size_t)size, 0) == size)
        json = json_loadb(text, (size_t)size, 0, NULL);
    if (!json)
        fail(err, ERR_INTERNAL, "the guest cannot read its configuration");
    return json;
}

static int read_config(struct error *err)
{
    AUTO_JSON json_t *json = read_json(err);
    if (!json || record_read(&config_record, json, &config, err) < 0)
        return -1;
    config.name = *config.name ? config.name : "hutch";
    return record_read(&launch_place_record, json, &place, err);
}

static int announce_pid(struct error *err)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = GUEST_LOCK_PID, .l_len = 1};
    return fcntl(GUEST_FD_LOCK, F_SETLK, &lock) < 0 ? fail_errno(err, "cannot take the guest's lock") : 0;
}

static _Noreturn void serve_failure(const struct error *failure)
{
    announce_pid(IGNORE_ERROR);
    close(GUEST_FD_LISTEN);
    close(GUEST_FD_LIVE_MOUNTS);
    guest_serve(&(struct guest_setup){.stream_fd = GUEST_FD_STREAM, .listen_fd = -1, .failure = failure});
}

/* The handover takes the configuration's place. Returns only on failure. */
static void run_again_inside(const struct handover *handover, struct error *err)
{
    AUTO_JSON json_t *json = record_write(&handover_record, handover);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    int fd = memfd_create("handover", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, text, strlen(text)) >= 0 && dup2(fd, GUEST_FD_CONFIG) >= 0 &&
        fcntl(GUEST_FD_CONFIG, F_SETFD, 0) == 0)
        execl(GUEST_INSIDE, "hutch-guest", "init", (char *)NULL);
    fail_errno(err, "cannot run the guest inside the sandbox");
}

static _Noreturn void serve(json_t *isolation)
{
    for (int fd = GUEST_FD_STREAM; fd < GUEST_FD_CONFIG; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    close(GUEST_FD_CONFIG);
    live_mounts_listen(GUEST_FD_LIVE_MOUNTS);
    guest_serve(&(struct guest_setup){GUEST_FD_STREAM, GUEST_FD_LISTEN, isolation});
}

static _Noreturn void be_init(const struct handover *handover)
{
    struct error err;
    RECORD_FROM(guest_isolation, isolation, handover->isolation);
    if (isolation_resume(!streq(isolation.ids, "single"), isolation.nested, &err) < 0 ||
        (isolation.direct && direct_start((int)handover->direct_fd, &err) < 0))
        serve_failure(&err);
    limits_resume(&handover->cgroups);
    workload_caps_set(isolation.caps);
    serve(handover->isolation);
}

static _Noreturn void resume(void)
{
    struct error err;
    struct handover handover;
    json_t *json = read_json(&err);
    if (!json || record_read(&handover_record, json, &handover, &err) < 0)
        serve_failure(&err);
    be_init(&handover);
}

static _Noreturn void adopt(const char *id)
{
    struct error err;
    /* The transport's command would not end while we held its stderr. */
    int log = open("guest.log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(log < 0 ? STDIN_FILENO : log, STDERR_FILENO);
    close_fd(&log);
    json_t *report = read_config(&err) == 0 ? adopted_begin(config.name, &place, id, &err) : NULL;
    if (!report)
        serve_failure(&err);
    serve(report);
}

static _Noreturn void build(bool scoped)
{
    struct error err;
    struct handover handover = {0};
    struct sandbox *sandbox = NULL;
    if (read_config(&err) == 0 && limits_prepare(&config, scoped, &handover.cgroups, &err) == 0 &&
        (sandbox = sandbox_enter(&config, place.layers_folder, &err)) && announce_pid(&err) == 0 &&
        (handover.isolation = sandbox_build(sandbox, &handover.direct_fd, &err))) {
#ifdef __SANITIZE_ADDRESS__
        if (root_is_image(&config)) /* this build needs libraries that an image lacks */
            be_init(&handover);
#endif
        run_again_inside(&handover, &err);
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
        resume();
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
