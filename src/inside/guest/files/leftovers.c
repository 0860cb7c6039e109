/*
 * Every writable filesystem is searched, but for the user's mounts. On overlayfs, which copies up every
 * folder above a change, only new folders need be entered. Whatever cannot be read counts as left, so that
 * doubt keeps a sandbox.
 */
#include "inside/guest/files/leftovers.h"

#include "inside/guest/adopted.h"
#include "inside/guest/files/file_requests.h"
#include "inside/guest/process/procfs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "model/protocol/inside.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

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
    const json_t *mounts;       /* the host's folders, which outlast the sandbox */
    json_t *tops;               /* what is searched by itself: mounts, the home and the workspace */
    json_t *found;
    bool is_overlay;
};

json_t *leftovers_programs(void)
{
    json_t *names = json_array();
    procfs_name_tree(getpid(), 0, names);
    return names;
}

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
    size_t index;
    json_t *mount;
    json_array_foreach(search->mounts, index, mount) {
        AUTO_FREE char *target = json_to_bytes(mount);
        if (target && path_is_within(path, target))
            return false;
    }
    return json_array_size(search->found) < NAMED_MAX && !is_own(path, "") && !is_system_path(path);
}

static int is_entry(const struct dirent *entry)
{
    return !is_dot_or_dot_dot(entry->d_name);
}

static char *join(const char *folder, const char *name)
{
    return xasprintf("%s/%s", streq(folder, "/") ? "" : folder, name);
}

static void look_at(const struct search *search, const char *path, int depth)
{
    struct statx info;
    if (!is_worth_a_look(search, path) || (depth > 0 && json_object_get(search->tops, path)))
        return;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_CTIME, &info) < 0) {
        if (errno != ENOENT)
            json_array_append_new(search->found, json_text(path));
        return;
    }
    int64_t changed_ms = info.stx_ctime.tv_sec * 1000 + info.stx_ctime.tv_nsec / 1000000;
    if (depth > 0 && search->is_overlay && changed_ms < search->made_ms)
        return;
    bool counts = changed_ms >= search->set_up_ms &&
                  (S_ISREG(info.stx_mode) || (S_ISLNK(info.stx_mode) && !is_own(path, "@")));
    if (S_ISDIR(info.stx_mode)) {
        AUTO_FREE struct dirent **entries = NULL;
        int count = depth < DEPTH_MAX ? scandir(path, &entries, is_entry, alphasort) : -1;
        for (int i = 0; i < count; i++) {
            AUTO_FREE struct dirent *entry = entries[i];
            AUTO_FREE char *below = join(path, entry->d_name);
            look_at(search, below, depth + 1);
        }
        counts =
            count < 0 || (count == 0 && depth > 0 && changed_ms >= search->set_up_ms && !is_own(path, "/"));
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
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_entry, alphasort), status = 0;
    AUTO_FREE char *shelter = NULL;
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = join(folder, entry->d_name);
        AUTO_JSON json_t *found = search.found = json_array();
        if (!streq(path, "/run/user")) /* which cannot be moved */
            look_at(&search, path, 1);
        if (json_array_size(found) == 0)
            continue;
        shelter = shelter ?: xasprintf("%s/" RESCUED "-%lld", tree_places.home, (long long)time(NULL));
        AUTO_FREE char *to = xasprintf("%s%s", shelter, path);
        AUTO_JSON json_t *move = json_pack("{s:o, s:o}", "path", json_bytes(path), "to", json_bytes(to));
        AUTO_JSON json_t *moved = NULL;
        status |= file_rename_work(move, -1, &moved, err);
    }
    return status;
}

/* The keeper's clock may differ from ours, and its request may have been slow: the earlier reading is safe.
 */
static int64_t moment(const json_t *request, const char *key)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t behind_ms = json_get_integer(request, "now_ms", 0) - (now.tv_sec * 1000 + now.tv_nsec / 1000000);
    return json_get_integer(request, key, 0) - MAX(behind_ms, 0);
}

static int search_work(json_t *request, int stream_fd, json_t **result, struct error *err)
{
    AUTO_JSON json_t *tops = list_tops();
    if (!tops)
        return fail_errno(err, "cannot list the mounts");
    const struct search search = {moment(request, "made_ms"), moment(request, "set_up_ms"),
                                  json_object_get(request, "mounts"), tops, json_array()};
    *result =
        json_pack("{s:O, s:o}", "programs", json_object_get(request, "programs"), "files", search.found);
    /* In a place that we did not build, these folders outlast a stop, and may hold strangers' files. */
    FOR_EACH(folder, memory_folders)
        if (json_get_bool(request, "rescue") && !adopted() && rescue(search, *folder, err) < 0)
            json_object_set_new(*result, "lost", json_text(err->message));
    const char *path;
    json_t *unused;
    json_object_foreach(tops, path, unused)
        search_top(search, path);
    return 0;
}

int leftovers_request(struct channel *channel, json_t *request, struct error *err)
{
    json_object_set_new(request, "programs", leftovers_programs());
    worker_start(channel, request, search_work);
    return 0;
}
