/* Sandboxes on this machine: starting a guest, finding it again by its lock, and ending it. */
#include "host/placement/local.h"

#include "host/catalog/catalog.h"
#include "host/placement/profiles.h"
#include "inside/isolation/cgroup.h"
#include "inside/isolation/ids.h"
#include "lib/base/file.h"
#include "lib/io/loop.h"
#include "model/protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KILL_TIMEOUT_MS = 10000
};

static int take_lock(const struct site *site, struct error *err)
{
    AUTO_FD int fd = openat(site->dir_fd, LOCAL_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open " LOCAL_LOCK);
    struct flock lock = {.l_type = F_WRLCK, .l_start = GUEST_LOCK_ALIVE, .l_len = 1};
    if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return take_fd(&fd);
    if (errno == EAGAIN)
        return fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is already running", site->name);
    return fail_errno(err, "cannot lock " LOCAL_LOCK);
}

/* Who holds a byte of the lock: l_type is F_UNLCK for nobody. */
static struct flock lock_owner(int lock_fd, int byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fcntl(lock_fd, F_GETLK, &lock) < 0)
        lock.l_type = F_UNLCK;
    return lock;
}

static int config_file(const json_t *config, struct error *err)
{
    AUTO_FREE char *text = json_dumps(config, JSON_COMPACT);
    AUTO_FD int fd = memfd_create("sandbox.json", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return fail_errno(err, "cannot pass the configuration to the guest");
    return take_fd(&fd);
}

int local_start(const struct site *site, const char *const *argv, const json_t *told, struct error *err)
{
    AUTO_FD_PAIR int pair[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot create a socket");
    AUTO_FD int lock = -1;
    AUTO_FD int listener = -1;
    AUTO_FD int live_mounts = -1;
    AUTO_FD int config = -1;
    if (make_folders(site->dir_fd, LOCAL_FOLDER, 0700, err) < 0 || (lock = take_lock(site, err)) < 0 ||
        (listener = unix_listen(site->dir_fd, LOCAL_SOCKET, err)) < 0 ||
        (live_mounts = local_live_mounts_listen(site, err)) < 0 || (config = config_file(told, err)) < 0)
        return -1;
    const int fds[GUEST_FD_END] = {[GUEST_FD_STREAM] = pair[1],
                                   [GUEST_FD_LISTEN] = listener,
                                   [GUEST_FD_LIVE_MOUNTS] = live_mounts,
                                   [GUEST_FD_LOCK] = lock,
                                   [GUEST_FD_CONFIG] = config};
    if (local_spawn(site, argv, fds + GUEST_FD_STREAM, GUEST_FD_END - GUEST_FD_STREAM, err) < 0)
        return -1;
    return take_fd(&pair[0]);
}

static int launch(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *config = record_write(&config_record, site->settings);
    const struct image_config *image = site->settings->image;
    AUTO_FREE char *layers =
        image ? xasprintf("%s/" CATALOG_FOLDER "/layers/%s", site->state_root, image->ids) : NULL;
    json_object_update_new(config, RECORD_JSON(launch_place, .layers_folder = layers));
    return mount_points_claim(site, err)
               ?: local_start(site, (const char *[]){"hutch-guest", NULL}, config, err);
}

static int connect_guest(const struct site *site, struct error *err)
{
    int fd = unix_connect(site->dir_fd, LOCAL_SOCKET, err);
    if (fd < 0 && (err->errnum == ENOENT || err->errnum == ECONNREFUSED))
        return fail(err, ERR_NOT_FOUND, "sandbox \"%s\" is not running", site->name);
    return fd;
}

static bool is_running(const struct site *site)
{
    AUTO_FD int lock = openat(site->dir_fd, LOCAL_LOCK, O_RDONLY | O_CLOEXEC);
    return lock >= 0 && lock_owner(lock, GUEST_LOCK_ALIVE).l_type != F_UNLCK;
}

/* The kernel kills a PID namespace with its first process, which counts as ended only after all others. */
static int kill_init(int lock_fd, pid_t pid, int64_t timeout_ms, struct error *err)
{
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return errno == ESRCH ? 0 : fail_errno(err, "cannot reach the guest");
    /* The number may have passed to another process before the descriptor pinned it. */
    struct flock again = lock_owner(lock_fd, GUEST_LOCK_PID);
    if (again.l_type == F_UNLCK || again.l_pid != pid)
        return 0;
    if (syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return fail_errno(err, "cannot kill the guest");
    struct pollfd ended = {.fd = process, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&ended, 1, (int)timeout_ms)) > 0)
        return 0;
    fail(err, ERR_TIMEOUT, "a process of the sandbox is stuck in the kernel, and does not end");
    return error_hint(err, "look for a mounted folder whose disk or server does not answer, then try again");
}

static int kill_all(const struct site *site, struct error *err)
{
    AUTO_FD int lock = openat(site->dir_fd, LOCAL_LOCK, O_RDONLY | O_CLOEXEC);
    if (lock < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot open " LOCAL_LOCK);
    int64_t deadline = loop_now() + KILL_TIMEOUT_MS;
    while (lock_owner(lock, GUEST_LOCK_ALIVE).l_type != F_UNLCK) {
        int64_t left = deadline - loop_now();
        if (left <= 0)
            return fail(err, ERR_TIMEOUT, "the guest of \"%s\" neither starts nor ends", site->name);
        struct flock init = lock_owner(lock, GUEST_LOCK_PID);
        if (init.l_type == F_UNLCK)
            usleep(200); /* it is between spawn and its first steps, or its last; no event marks either */
        else if (init.l_pid <= 0)
            return fail(err, ERR_DENIED, "sandbox \"%s\" was started in another PID namespace", site->name);
        else if (kill_init(lock, init.l_pid, left, err) < 0)
            return -1;
    }
    /* A stop must work on a full disk too. The record then stays, for the next one. */
    mount_points_release(site, IGNORE_ERROR);
    return cgroups_remove(site->dir_fd, LOCAL_FOLDER "/" CGROUP_RECORD, err);
}

static int remove_own_folder(void *context, struct error *err)
{
    const struct site *site = context;
    return remove_tree(site->dir_fd, LOCAL_FOLDER, err);
}

/* Files of subordinate ids take a namespace. An interrupted removal leaves no word of which ids they were. */
static int remove_files(const struct site *site, struct error *err)
{
    if (remove_own_folder((void *)site, err) == 0)
        return 0;
    struct ids ids = ids_for_images(IGNORE_ERROR);
    if (site->settings->image)
        ids_parse(site->settings->image->ids, &ids, IGNORE_ERROR);
    return ids.kind == IDS_SUBORDINATE ? ids_run(&ids, remove_own_folder, (void *)site, err) : -1;
}

static int lend_folder(const struct site *site, const char *path, const char *target, struct error *err)
{
    AUTO_FREE char *source = realpath(path, NULL);
    if (!source)
        return fail_errno(err, "cannot find %s", path);
    if (local_check_source(site, source, err) < 0)
        return -1;
    return local_lend(site, &(struct live_mount){.source = source, .target = target, .lock_fd = -1}, err);
}

static int close_profile(const struct site *site, struct error *err)
{
    if (local_withdraw(site, err) == 0)
        return 0;
    error_prefix(err, "sandbox \"%s\" cannot give its profile back", site->name);
    return error_hint(err, "end that process and try again, or run: hutch stop %s", site->name);
}

static int open_profile(const struct site *site, const char *id, char **path, struct error *err)
{
    AUTO_FREE char *data = NULL;
    if (close_profile(site, err) < 0)
        return -1;
    AUTO_FD int lock = profile_claim(site->state_root, id, site->name, &data, err);
    if (lock < 0)
        return -1;
    /* Were the folder root's, so would be all that the workload makes in it, setuid files included. */
    if (ids_use_range() && lchown(data, RANGE_BASE + AGENT_ID, RANGE_BASE + AGENT_ID) < 0)
        return fail_errno(err, "cannot give profile \"%s\" to the sandbox's user", id);
    if (local_lend(site, &(struct live_mount){data, PROFILE_INSIDE, .writable = true, .lock_fd = lock}, err) <
        0)
        return -1;
    *path = xstrdup(PROFILE_INSIDE);
    return 0;
}

const struct placement local_placement = {
    .connect = connect_guest,
    .check = local_check,
    .launch = launch,
    .is_running = is_running,
    .kill = kill_all,
    .remove = remove_files,
    .lend_folder = lend_folder,
    .open_profile = open_profile,
    .close_profile = close_profile,
};
