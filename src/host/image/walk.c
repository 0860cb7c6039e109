#include "host/image/walk.h"

#include "host/cmdline/progress.h"
#include "host/image/extract.h"
#include "host/placement/local.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 512, /* each level holds a descriptor */
    PATH_LENGTH_MAX = 4000,
    PROGRESS_STEP = 8 << 20
};

static const struct root {
    const char *stored, *path;
    bool overlay;
} roots[] = {{"home", "home/agent"}, {"workspace", "workspace"}, {"upper", "", true}};

/*
 * Folders of the home. The profiles of Hutch's own browser and the CA's files are on other mounts; these are
 * where hutch-nss adds the CA, and where a browser that is started by hand keeps its logins.
 */
static const char *const private_folders[] = {
    ".pki/nssdb",      ".local/share/pki/nssdb", ".config/chromium", ".config/google-chrome",
    ".cache/chromium", ".cache/google-chrome",   ".mozilla/firefox", ".cache/mozilla",
};

struct walk {
    const struct walk_visitor *visitor;
    bool overlay;
    json_t *linked; /* by inode: [path, stored] */
    int depth;
    struct progress progress;
    uint64_t bytes, bytes_shown;
    bool blamed; /* the error already names its file */
};

int walk_ids(const struct site *site, struct ids *ids, struct error *err)
{
    if (site->settings->image)
        return ids_parse(site->settings->image->ids, ids, err);
    *ids = ids_for_host();
    return 0;
}

int walk_fail_changed(struct error *err)
{
    fail(err, ERR_UNAVAILABLE, "it changed while it was being read");
    return error_hint(err, "try again, or stop the sandbox first");
}

int walk_next_extent(const struct walk_entry *file, struct extent *extent, struct error *err)
{
    off_t size = file->info.st_size;
    if (extent->end >= size)
        return 0;
    off_t start = lseek(file->fd, extent->end, SEEK_DATA);
    if (start >= size || (start < 0 && errno == ENXIO))
        return 0;
    off_t end = start < 0 ? -1 : lseek(file->fd, start, SEEK_HOLE);
    if (end < 0)
        return fail_errno(err, "cannot find its data");
    if (end <= start)
        return walk_fail_changed(err);
    *extent = (struct extent){start, end < size ? end : size};
    return 1;
}

static bool is_left_out(const struct walk *walk, const struct walk_entry *entry)
{
    mode_t mode = entry->info.st_mode;
    if (S_ISCHR(mode))
        return !walk->overlay || entry->info.st_rdev != 0;
    const char *in_home = S_ISDIR(mode) ? after_prefix(entry->path, "home/agent/") : NULL;
    FOR_EACH(folder, private_folders)
        if (in_home && streq(in_home, *folder))
            return true;
    return S_ISSOCK(mode) || S_ISBLK(mode);
}

/* Something else may have taken the name since it was examined: a link, or a pipe that would block. */
static int open_examined(int dir_fd, const char *name, const struct stat *examined, struct error *err)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV | RESOLVE_BENEATH};
    AUTO_FD int fd = (int)syscall(SYS_openat2, dir_fd, name, &how, sizeof(how));
    struct stat opened;
    if (fd < 0 || fstat(fd, &opened) < 0)
        return fail_errno(err, "cannot open it");
    if (opened.st_ino != examined->st_ino || (opened.st_mode ^ examined->st_mode) & S_IFMT)
        return walk_fail_changed(err);
    return take_fd(&fd);
}

/* What an earlier name of this file noted, or NULL if this is the first. */
static const json_t *note_link(struct walk *walk, const struct walk_entry *entry)
{
    AUTO_FREE char *inode = xasprintf("%ju", (uintmax_t)entry->info.st_ino);
    const json_t *earlier = json_object_get(walk->linked, inode);
    if (!earlier)
        json_object_set_new(walk->linked, inode,
                            json_pack("[oo]", json_bytes(entry->path), json_bytes(entry->stored)));
    return earlier;
}

static void count_bytes(struct walk *walk, const struct stat *info)
{
    walk->bytes += (uint64_t)info->st_blocks * S_BLKSIZE;
    if (walk->bytes - walk->bytes_shown >= PROGRESS_STEP) {
        walk->bytes_shown = walk->bytes;
        progress_show(&walk->progress, walk->bytes, 0);
    }
}

static int walk_name(struct walk *walk, int dir_fd, const char *name, struct walk_entry entry,
                     struct error *err);

// NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it
static int walk_contents(struct walk *walk, const struct walk_entry *folder, struct error *err)
{
    AUTO_STRV char **children = NULL;
    if (list_names(folder->fd, ".", &children) < 0)
        return fail_errno(err, "cannot list it");
    int result = 0;
    walk->depth++;
    for (char **child = children; *child && result == 0; child++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder->path, *folder->path ? "/" : "", *child);
        AUTO_FREE char *stored = xasprintf("%s/%s", folder->stored, *child);
        result = walk_name(walk, folder->fd, *child, (struct walk_entry){path, stored, .fd = -1}, err);
    }
    walk->depth--;
    return result;
}

static int examine(struct walk *walk, int dir_fd, const char *name, struct walk_entry entry,
                   struct error *err)
{
    const struct walk_visitor *visitor = walk->visitor;
    if (walk->depth > DEPTH_MAX || strlen(entry.path) > PATH_LENGTH_MAX) {
        fail(err, ERR_TOO_LARGE, "it lies more than %d folders or %d bytes deep", DEPTH_MAX, PATH_LENGTH_MAX);
        return error_hint(err, "move it higher up");
    }
    if (fstatat(dir_fd, name, &entry.info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot examine it");
    if (is_left_out(walk, &entry))
        return 0;

    /* overlayfs's marks of deletion are links to one inode, which means nothing. */
    mode_t mode = entry.info.st_mode;
    bool linked = entry.info.st_nlink > 1 && !S_ISDIR(mode) && !S_ISCHR(mode);
    AUTO_STRV char **earlier = linked ? json_to_strv(note_link(walk, &entry)) : NULL;
    AUTO_FREE char *target = S_ISLNK(mode) && !earlier ? xcalloc(PATH_MAX + 1, 1) : NULL;
    if (target && readlinkat(dir_fd, name, target, PATH_MAX) < 0)
        return fail_errno(err, "cannot read the link");
    entry.target = target;
    entry.first = earlier ? &(struct walk_entry){earlier[0], earlier[1]} : NULL;
    if (earlier || (!S_ISDIR(mode) && !S_ISREG(mode)))
        return visitor->visit(visitor->context, &entry, err);

    AUTO_FD int fd = open_examined(dir_fd, name, &entry.info, err);
    if (fd < 0)
        return -1;
    entry.fd = fd;
    char mark = 0;
    entry.opaque =
        walk->overlay && S_ISDIR(mode) && fgetxattr(fd, OPAQUE_ATTRIBUTE, &mark, 1) == 1 && mark == 'y';
    if (visitor->visit(visitor->context, &entry, err) < 0)
        return -1;
    count_bytes(walk, &entry.info);
    if (!S_ISDIR(mode))
        return 0;
    if (walk_contents(walk, &entry, err) < 0)
        return -1;
    return visitor->leave ? visitor->leave(visitor->context, &entry, err) : 0;
}

static int walk_name(struct walk *walk, int dir_fd, const char *name, struct walk_entry entry,
                     struct error *err)
{
    if (examine(walk, dir_fd, name, entry, err) == 0)
        return 0;
    if (!walk->blamed)
        error_prefix(err, "cannot copy /%.300s", entry.path);
    walk->blamed = true;
    return -1;
}
// NOLINTEND(misc-no-recursion)

int walk_sandbox(const struct site *site, const struct walk_visitor *visitor, struct error *err)
{
    AUTO_FD int local = openat(site->dir_fd, LOCAL_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (local < 0) /* it has never run */
        return errno == ENOENT ? 0 : fail_errno(err, "cannot open the files of sandbox \"%s\"", site->name);
    AUTO_JSON json_t *linked = json_object();
    struct walk walk = {visitor, site->settings->image != NULL, linked};
    progress_init(&walk.progress);
    int result = 0;
    FOR_EACH(root, roots)
        if (result == 0 && root->overlay == walk.overlay)
            result = walk_name(&walk, local, root->stored,
                               (struct walk_entry){root->path, root->stored, .fd = -1}, err);
    progress_clear(&walk.progress);
    return result;
}
