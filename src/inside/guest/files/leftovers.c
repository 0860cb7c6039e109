/*
 * Every writable filesystem is searched, but for the user's mounts. On overlayfs, which copies up every
 * folder above a change, only new folders need be entered. Whatever cannot be read counts as left, so that
 * doubt keeps a sandbox.
 */

#include "inside/guest/adopted.h"
#include "inside/guest/files/entry.h"
#include "inside/guest/files/file_requests.h"
#include "inside/guest/process/procfs.h"
#include "inside/guest/requests.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/timespec.h"
#include "lib/filetree/tree.h"
#include "model/protocol/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#define RESCUED "rescued" /* in the home */

enum {
    NAMED_MAX = 8,
    DEPTH_MAX = 64
};

/*
 * What Hutch and its browser make. A pattern that ends in a slash is for the folder
 * alone and not its content, and one that ends in "@" for a link.
 */
static const char *const own_paths[] = {
    "/etc/apt/apt.conf.d/hutch-one-id",
    "/etc/group",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/machine-id",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/etc/sudoers.d/hutch",
    "/home/user@",
    "/run/installs",
    "/run/lock/",
    "/run/user/*/",
    "/run/user/*/ICEauthority",
    "/run/user/*/at-spi",
    "/run/user/*/dbus-1",
    "/run/user/*/dconf",
    "/run/user/*/gvfs*",
    "/run/user/*/pulse",
    INSIDE_RUNTIME,
    "/tmp/.X11-unix",
    "/tmp/.X*-lock",
    "/tmp/*org.chromium.*",
    "/tmp/*com.google.Chrome.*",
    "/var/cache/fontconfig",
    "~/.cache/",
    "~/.cache/chromium",
    "~/.cache/dconf",
    "~/.cache/fontconfig",
    "~/.cache/google-chrome",
    "~/.cache/mesa_shader_cache*",
    "~/.cache/sessions",
    "~/.config/",
    "~/.config/chromium/Crash Reports",
    "~/.config/google-chrome/Crash Reports",
    "~/.config/xfce4",
    "~/.dbus",
    "~/.local/",
    "~/.local/share/",
    "~/.local/share/pki",
    "~/.pki",
    "~/Downloads/",
    "~/Downloads/.partial",
};

/* The same in a container: its runtime's files, and the guest with its state. */
static const char *const adopted_paths[] = {
    "/.dockerenv",          "/etc/mtab@",           "/run/.containerenv",
    "/run/secrets/",        "/tmp/.hutch-*",        "/tmp/hutch-guest-*",
    "/var/lib/hutch-guest", "/var/tmp/.hutch-*",    "/var/tmp/hutch-guest-*",
    "~/.cache/hutch",       "~/.local/share/hutch",
};

static const char *const memory_folders[] = {"/tmp", "/var/tmp", "/dev/shm", "/run/user/1000", "/run"};
/* Nothing here is a file that anybody keeps, unless it is one of the above. */
static const char *const system_folders[] = {"/proc", "/sys", "/dev", "/.hutch"};

struct search {
    int64_t made_ms, set_up_ms; /* what changed between the two is the kits' */
    const char *const *mounts;  /* the host's folders, which outlast the sandbox */
    json_t *tops;               /* what is searched by itself: mounts, the home and the workspace */
    json_t *found;
    bool is_overlay;
};

static bool is_own(const char *path, const char *suffix)
{
    const char *home = tree_places.home;
    AUTO_FREE char *text = path_is_within(path, home) ? xasprintf("~%s%s", path + strlen(home), suffix)
                                                      : xasprintf("%s%s", path, suffix);
    FOR_EACH(pattern, own_paths)
        if (fnmatch(*pattern, text, FNM_PATHNAME) == 0)
            return true;
    FOR_EACH(pattern, adopted_paths)
        if (adopted() && fnmatch(*pattern, text, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static bool is_system_path(const char *path)
{
    FOR_EACH(folder, system_folders)
        if (path_is_within(path, *folder))
            return !streq(path, "/dev/shm");
    return false;
}

/* As the keys of an object. NULL if the mounts cannot be listed. */
static json_t *list_tops(void)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return NULL;
    json_t *tops = json_object();
    json_object_set_new_nocheck(tops, tree_places.workspace, json_true());
    json_object_set_new_nocheck(tops, tree_places.home, json_true());
    for (const struct mntent *mount; (mount = getmntent(table));)
        json_object_set_new_nocheck(tops, mount->mnt_dir, json_true());
    endmntent(table);
    return tops;
}

static bool is_worth_a_look(const struct search *search, const char *path)
{
    for (const char *const *mount = search->mounts; mount && *mount; mount++)
        if (path_is_within(path, *mount))
            return false;
    return json_array_size(search->found) < NAMED_MAX && !is_own(path, "") && !is_system_path(path);
}

static void look_at(const struct search *search, const char *path, int depth)
{
    struct stat info;
    if (!is_worth_a_look(search, path) || (depth > 0 && json_object_get(search->tops, path)))
        return;
    if (lstat(path, &info) < 0) {
        if (errno != ENOENT)
            json_array_append_new(search->found, json_text(path));
        return;
    }
    int64_t changed_ms = timespec_ms(info.st_ctim);
    if (depth > 0 && search->is_overlay && changed_ms < search->made_ms)
        return;
    bool counts = changed_ms >= search->set_up_ms &&
                  (S_ISREG(info.st_mode) || (S_ISLNK(info.st_mode) && !is_own(path, "@")));
    if (S_ISDIR(info.st_mode)) {
        AUTO_STRV char **names = NULL;
        bool is_listed = depth < DEPTH_MAX && list_names(AT_FDCWD, path, &names) == 0;
        for (char **name = names; is_listed && *name; name++) {
            AUTO_FREE char *below = entry_path(path, *name);
            look_at(search, below, depth + 1);
        }
        counts =
            !is_listed || (!*names && depth > 0 && changed_ms >= search->set_up_ms && !is_own(path, "/"));
    }
    if (counts)
        json_array_append_new(search->found, json_text(path));
}

static void search_top(struct search search, const char *path)
{
    struct statfs filesystem = {0};
    statfs(path, &filesystem);
    search.is_overlay = filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
    if (!(filesystem.f_flags & ST_RDONLY))
        look_at(&search, path, 0);
}

/* A stop would lose what is in this folder, so what was left there moves into the home. */
static int rescue(struct search search, const char *folder, struct error *err)
{
    AUTO_STRV char **names = NULL;
    list_names(AT_FDCWD, folder, &names);
    int status = 0;
    AUTO_FREE char *shelter = NULL;
    for (char **name = names; *name; name++) {
        AUTO_FREE char *path = entry_path(folder, *name);
        AUTO_JSON json_t *found = search.found = json_array();
        if (!streq(path, "/run/user")) /* which cannot be moved */
            look_at(&search, path, 1);
        if (json_array_size(found) == 0)
            continue;
        shelter = shelter ?: xasprintf("%s/" RESCUED "-%lld", tree_places.home, (long long)time(NULL));
        AUTO_FREE char *to = xasprintf("%s%s", shelter, path);
        AUTO_JSON json_t *moved = NULL;
        status |= file_rename_work(&(struct guest_file){.path = path, .to = to}, &moved, err);
    }
    return status;
}

static int search_all(const struct guest_leftovers *request, json_t *programs, json_t **result,
                      struct error *err)
{
    AUTO_JSON json_t *tops = list_tops();
    if (!tops)
        return fail_errno(err, "cannot list the mounts");
    /* The keeper's clock may differ from ours, and its request may have been slow: the earlier is safe. */
    int64_t behind_ms = MAX(request->now_ms - loop_wall_clock(), 0);
    const struct search search = {request->made_ms - behind_ms, request->set_up_ms - behind_ms,
                                  request->mounts, tops, json_array()};
    const char *lost = NULL;
    /* In a place that we did not build, these folders outlast a stop, and may hold strangers' files. */
    FOR_EACH(folder, memory_folders)
        if (request->rescue && !adopted() && rescue(search, *folder, err) < 0)
            lost = err->message;
    const char *path;
    json_t *unused;
    json_object_foreach(tops, path, unused)
        search_top(search, path);
    *result = RECORD_JSON(guest_left, .programs = programs, .files = search.found, .lost = lost);
    return 0;
}

int leftovers_request(struct channel *channel, json_t *request, struct error *err)
{
    RECORD_FROM(guest_leftovers, leftovers, request);
    AUTO_JSON json_t *programs = procfs_name_all(), *result = NULL;
    pid_t pid = worker_fork(channel, &(struct confinement){0}, err);
    if (pid == 0)
        worker_exit(search_all(&leftovers, programs, &result, err), &result, err);
    return pid < 0 ? -1 : 0;
}
