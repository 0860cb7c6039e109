/* Its files, lock and sockets are those of the local placement. */
#include "inside/remote/adopt.h"

#include "host/placement/local.h"
#include "host/placement/profiles.h"
#include "inside/guest/process/procfs.h"
#include "inside/isolation/adoption.h"
#include "lib/base/file.h"
#include "lib/base/state.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KILL_MS = 10000,
    SWEEP_US = 5000,
};

/* The path of the sandbox's folder, whose name is its ID. To be freed. */
static char *folder_of(const struct site *site, struct error *err)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", site->dir_fd);
    char *path = realpath(link, NULL);
    if (!path)
        fail_errno(err, "cannot find the sandbox's folder through /proc");
    return path;
}

/* With the /proc of another PID namespace, its numbers would have us signal strangers. */
static int check(const struct site *site, struct error *err)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    fail(err, ERR_UNAVAILABLE, "/proc is missing there, or shows the processes of another namespace");
    return error_hint(err, "mount a /proc for that PID namespace");
}

/* Lets the user of services pass through the folders from the state's root to the parent of `path`. */
static int open_way(const struct site *site, const char *path, struct error *err)
{
    for (const char *end = path + strlen(site->state_root); end; end = strchr(end + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));
        if (chmod(folder, 0711) < 0)
            return fail_errno(err, "cannot let services through %s", folder);
    }
    return 0;
}

static json_t *environment(void)
{
    json_t *env = json_object();
    for (char **pair = environ; *pair; pair++) {
        const char *equals = strchr(*pair, '=');
        if (equals && equals != *pair)
            json_object_setn_new(env, *pair, (size_t)(equals - *pair), json_bytes(equals + 1));
    }
    return env;
}

static int launch(const struct site *site, struct error *err)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    AUTO_FREE char *folder = folder_of(site, err);
    if (!folder)
        return -1;
    AUTO_FREE char *inside = xasprintf("%s/", folder);
    AUTO_JSON json_t *env = environment();
    AUTO_JSON json_t *config =
        RECORD_JSON(launch_place, .folder = folder, .cwd = cwd ?: "/", .environment = env);
    json_object_set_new(config, "name", json_string(site->name));
    if (adoption_can_demote() && open_way(site, inside, err) < 0)
        return -1;
    return local_start(site, (const char *[]){"hutch-guest", ADOPTED_ARGUMENT, basename(folder), NULL},
                       config, err);
}

static int kill_all(const struct site *site, struct error *err)
{
    AUTO_FREE char *folder = check(site, err) == 0 ? folder_of(site, err) : NULL;
    if (!folder)
        return -1;
    for (int64_t deadline = loop_now() + KILL_MS; loop_now() < deadline; usleep(SWEEP_US))
        if (procfs_kill_adopted(basename(folder)) == 0 && !local_placement.is_running(site)) {
            adoption_clear_runtime();
            return 0;
        }
    fail(err, ERR_TIMEOUT, "a process of the sandbox does not end");
    return error_hint(err, "try again, or restart the container");
}

static int open_profile(const struct site *site, const char *id, char **path, struct error *err)
{
    AUTO_FREE char *data = NULL;
    if (local_withdraw(site, err) < 0)
        return -1;
    AUTO_FD int lock = profile_claim(site->state_root, id, site->name, &data, err);
    if (lock < 0)
        return -1;
    if (adoption_can_demote()) {
        if (open_way(site, data, err) < 0)
            return -1;
        if (lchown(data, SERVICE_ID, SERVICE_ID) < 0)
            return fail_errno(err, "cannot give profile \"%s\" to the user of services", id);
    }
    if (local_lend(site, &(struct live_mount){data, data, .lock_fd = lock, .in_place = true}, err) < 0)
        return -1;
    *path = TAKE(data);
    return 0;
}

/* In a shared folder, another user may have taken the name first. Gives the path without links. */
static char *make_own(const char *path)
{
    struct stat info;
    bool is_own = path && make_folders(AT_FDCWD, path, geteuid() == 0 ? 0755 : 0700, IGNORE_ERROR) == 0 &&
                  lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
                  access(path, W_OK) == 0;
    return is_own ? realpath(path, NULL) : NULL;
}

/* Services could not reach a folder in root's home. */
static const char *find_state_root(struct error *err)
{
    static const char *const shared[] = {"/var/tmp", "/tmp"};
    const char *usual = geteuid() == 0 ? "/var/lib/hutch-guest" : store_root(err);
    char *root = make_own(usual);
    FOR_EACH(folder, shared) {
        AUTO_FREE char *path = xasprintf("%s/hutch-guest-%u", *folder, geteuid());
        if (!root && access(*folder, W_OK) == 0)
            root = make_own(path);
    }
    if (root)
        return root;
    fail(err, ERR_UNAVAILABLE, "there is no writable folder for the sandbox's state in %s, /var/tmp or /tmp",
         usual ?: "a home folder");
    error_hint(err, "mount a volume or a tmpfs at one of them");
    return NULL;
}

const struct placement *adopt_placement(const char **state_root, struct error *err)
{
    static struct placement placement;
    placement = local_placement;
    placement.check = check;
    placement.launch = launch;
    placement.kill = kill_all;
    placement.open_profile = open_profile;
    umask(022); /* services must get through the parents that root makes */
    *state_root = find_state_root(err);
    return *state_root ? &placement : NULL;
}
