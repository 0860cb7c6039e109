/*
 * An image as the root. Its files are hostile, and the host's mounts are still within reach, so each path is
 * resolved inside the image and only its last name is acted on. No workload runs yet to race us.
 *
 * Only what is missing is written, so a start on an image that Hutch built changes no file.
 */
#include "inside/isolation/accounts.h"
#include "inside/isolation/mounts.h"
#include "inside/isolation/overlay.h"
#include "inside/isolation/root.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ACCOUNTS_MAX = 16 << 20
};

/* The first three get a tmpfs that is filled, then made read-only. */
static const char *const mount_points[] = {".hutch", "dev", "sys", "proc", "run", "tmp"};
enum {
    READ_ONLY_POINTS = 3
};

/* Bound over the image's own, so that no sandbox's name ends up in a snapshot. */
static const char *const generated_files[] = {"hosts", "hostname", "resolv.conf", "machine-id"};

struct image {
    int root_fd;
    unsigned root_id; /* with one id, agent owns everything */
};

static int open_inside(const struct image *image, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV};
    int fd;
    do /* a mount or a rename anywhere on the machine can interrupt a walk through ".." */
        fd = (int)syscall(SYS_openat2, image->root_fd, path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN);
    return fd;
}

static bool has(const struct image *image, const char *path)
{
    AUTO_FD int fd = open_inside(image, path, O_PATH);
    return fd >= 0;
}

/* Replaces whatever has that name by an empty folder or a file. */
static int put(int dir_fd, const char *name, const char *text, mode_t mode, unsigned owner, struct error *err)
{
    if (remove_tree(dir_fd, name, err) < 0)
        return -1;
    AUTO_FD int fd = text ? openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if ((text ? fd < 0 || write_all(fd, text, strlen(text)) < 0 : mkdirat(dir_fd, name, mode) < 0) ||
        fchownat(dir_fd, name, owner, owner, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot add \"%s\" to the image", name);
    return 0;
}

static bool is_of_type(int dir_fd, const char *name, mode_t type)
{
    struct stat info;
    return fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && (info.st_mode & S_IFMT) == type;
}

/* Opens a folder, which is created if need be. `parent` is a descriptor of the path without its last name. */
static int open_folder(const struct image *image, int parent, const char *path, unsigned owner,
                       struct error *err)
{
    int fd = open_inside(image, path, O_PATH | O_DIRECTORY);
    if (fd >= 0)
        return fd;
    if (put(parent, strrchr(path, '/') + 1, NULL, 0755, owner, err) < 0)
        return -1;
    fd = open_inside(image, path, O_PATH | O_DIRECTORY);
    return fd < 0 ? fail_errno(err, "cannot open the image's %s", path) : fd;
}

static int add_account(const struct image *image, int etc, const char *name, const char *if_missing,
                       const char *line, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/etc/%s", name);
    AUTO_BUF struct buf table = {0}, changed = {0};
    AUTO_FD int fd = open_inside(image, path, O_RDONLY | O_NONBLOCK);
    /* Commands need no account, and only a sandbox that starts can be repaired. */
    struct error unusable;
    if (fd >= 0 && read_all(fd, path, ACCOUNTS_MAX, &table, &unusable) < 0)
        return 0;
    if (!accounts_add(table.length ? table.data : if_missing, line, &changed))
        return 0;
    /* By way of another name, so that a kill cannot lose the image's own accounts. */
    if (put(etc, ".hutch-new", changed.data, 0644, image->root_id, err) < 0)
        return -1;
    return renameat(etc, ".hutch-new", etc, name) < 0 ? fail_errno(err, "cannot replace %s", path) : 0;
}

/* The password "*" spares it a line in /etc/shadow, which PAM would otherwise want. */
static int add_agent(const struct image *image, int etc, struct error *err)
{
    AUTO_FREE char *user = xasprintf("agent:*:%d:%d:agent:/home/agent:%s", AGENT_ID, AGENT_ID,
                                     has(image, "/bin/bash") ? "/bin/bash" : "/bin/sh");
    AUTO_FREE char *group = xasprintf("agent:*:%d:", AGENT_ID);
    if (add_account(image, etc, "passwd", "root:*:0:0:root:/root:/bin/sh", user, err) < 0 ||
        add_account(image, etc, "group", "root:*:0:", group, err) < 0)
        return -1;
    AUTO_FD int homes = open_folder(image, image->root_fd, "/home", image->root_id, err);
    AUTO_FD int home = homes < 0 ? -1 : open_folder(image, homes, "/home/agent", AGENT_ID, err);
    AUTO_FD int workspace = home < 0 ? -1 : open_folder(image, image->root_fd, "/workspace", AGENT_ID, err);
    if (workspace < 0)
        return -1;
    const int own[] = {home, workspace};
    FOR_EACH(fd, own) {
        struct stat info;
        if (fstat(*fd, &info) < 0 ||
            (info.st_uid != AGENT_ID && fchownat(*fd, "", AGENT_ID, AGENT_ID, AT_EMPTY_PATH) < 0))
            return fail_errno(err, "cannot give agent its home and workspace");
    }
    return 0;
}

/* An image's own /home/user stays. */
static int add_e2b_home(const struct image *image, struct error *err)
{
    AUTO_FD int homes = open_inside(image, "/home", O_PATH | O_DIRECTORY);
    if (symlinkat("agent", homes, "user") < 0)
        return errno == EEXIST ? 0 : fail_errno(err, "cannot create /home/user");
    if (fchownat(homes, "user", AGENT_ID, AGENT_ID, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot give agent /home/user");
    return 0;
}

static int allow_installing(const struct image *image, int etc, struct error *err)
{
    if (image->root_id == AGENT_ID) {
        AUTO_FD int apt = open_inside(image, "/etc/apt/apt.conf.d", O_PATH | O_DIRECTORY);
        return apt < 0 || is_of_type(apt, "hutch-one-id", S_IFREG)
                   ? 0
                   : put(apt, "hutch-one-id", etc_text("image/apt.conf"), 0644, image->root_id, err);
    }
    if (has(image, "/etc/sudoers.d/hutch"))
        return 0;
    AUTO_FD int sudoers = open_folder(image, etc, "/etc/sudoers.d", image->root_id, err);
    return sudoers < 0 ? -1 : put(sudoers, "hutch", etc_text("image/sudoers"), 0440, image->root_id, err);
}

static int bind_generated_files(const struct image *image, int etc, const char *hostname, struct error *err)
{
    if (make_folders(AT_FDCWD, "etc", 0755, err) < 0 || etc_generate(hostname, err) < 0)
        return -1;
    FOR_EACH(name, generated_files) {
        if (!is_of_type(etc, *name, S_IFREG) && put(etc, *name, "", 0644, image->root_id, err) < 0)
            return -1;
        AUTO_FREE char *path = xasprintf("etc/%s", *name);
        AUTO_FD int file = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
        if (file < 0 || lchown(path, image->root_id, image->root_id) < 0 ||
            move_mount(file, "", etc, *name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return fail_errno(err, "cannot mount /%s", path);
    }
    return 0;
}

static int add_devices(struct error *err)
{
    for (int i = 0; i < READ_ONLY_POINTS; i++)
        if (mount("hutch", mount_points[i], "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
            return fail_errno(err, "cannot mount /%s", mount_points[i]);
    if (mounts_add_devices(err) < 0)
        return -1;
    for (int i = 0; i < READ_ONLY_POINTS; i++)
        if (mounts_restrict(mount_points[i], MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, err) < 0)
            return -1;
    return 0;
}

/* Packages' scripts distrust these unless they are root's. */
static int settle_own_filesystems(const struct image *image, struct error *err)
{
    static const char *const folders[] = {"/run", "/run/lock", "/run/user", "/tmp", "/dev/shm"};
    if (mkdir("/run/lock", 0) < 0 || chmod("/run/lock", 01777) < 0)
        return fail_errno(err, "cannot create /run/lock");
    FOR_EACH(folder, folders)
        if (chown(*folder, image->root_id, image->root_id) < 0)
            return fail_errno(err, "cannot give %s to root", *folder);
    return 0;
}

int root_build_image(const struct config *config, const struct ids *ids, struct root_facts *facts,
                     struct error *err)
{
    AUTO_FD int root = open(OVERLAY_ROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno(err, "cannot open the image");
    const struct image image = {root, ids->kind == IDS_SINGLE ? AGENT_ID : 0};
    FOR_EACH(name, mount_points)
        if (!is_of_type(root, *name, S_IFDIR) && put(root, *name, NULL, 0755, image.root_id, err) < 0)
            return -1;
    AUTO_FD int etc = open_folder(&image, root, "/etc", image.root_id, err);
    if (etc < 0 || add_agent(&image, etc, err) < 0 || allow_installing(&image, etc, err) < 0 ||
        (config->e2b && add_e2b_home(&image, err) < 0) ||
        bind_generated_files(&image, etc, config->name, err) < 0)
        return -1;
    if (fchdir(root) < 0)
        return fail_errno(err, "cannot enter the image");
    if (add_devices(err) < 0 || mounts_finish(config, facts, err) < 0)
        return -1;
    return settle_own_filesystems(&image, err);
}
