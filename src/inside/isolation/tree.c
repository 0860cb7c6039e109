/* Copying the host's folders as mounts, and attaching them inside the sandbox. */
#include "inside/isolation/tree.h"

#include "inside/isolation/diagnose.h"
#include "inside/isolation/ids.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int show_owner_as_agent(int tree_fd, const char *source, bool required, struct error *err)
{
    struct stat info;
    if (fstat(tree_fd, &info) < 0)
        return fail_errno(err, "cannot examine %s", source);
    if (info.st_uid == RANGE_BASE + AGENT_ID && info.st_gid == RANGE_BASE + AGENT_ID)
        return 0;
    AUTO_FD int owner = ids_owner_namespace(info.st_uid, info.st_gid, err);
    if (owner < 0)
        return diagnose_namespaces(err);
    struct mount_attr mapping = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)owner};
    if (mount_setattr(tree_fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &mapping, sizeof(mapping)) == 0 || !required)
        return 0;
    fail(err, ERR_UNAVAILABLE,
         "root cannot mount %s writable: its filesystem, or one below it, does not support idmapped mounts "
         "(%s)",
         source, strerror(errno));
    return error_hint(err, "mount it read-only, use `hutch cp`, or run Hutch as an ordinary user");
}

/* A workload that can write a folder on the way could otherwise point its next start at any host path. */
static int check_no_links(int tree_fd, const char *source, struct error *err)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_FD int direct = (int)syscall(SYS_openat2, AT_FDCWD, source, &how, sizeof(how));
    if (direct < 0 && errno != ELOOP)
        return fail_errno(err, "cannot examine %s", source);
    struct stat cloned, meant;
    if (direct >= 0 && fstat(tree_fd, &cloned) == 0 && fstat(direct, &meant) == 0 &&
        cloned.st_dev == meant.st_dev && cloned.st_ino == meant.st_ino)
        return 0;
    fail(err, ERR_DENIED, "cannot mount %s: a part of that path has become a symbolic link", source);
    return error_hint(err, "a sandbox may have put the link there: put the folder back in its place");
}

int tree_clone(const char *source, unsigned flags, struct error *err)
{
    AUTO_FD int fd = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (fd < 0) {
        fail_errno(err, "cannot mount %s", source);
        return err->errnum == EPERM || err->errnum == ENOSYS ? diagnose_namespaces(err) : -1;
    }
    if ((flags & TREE_NO_LINKS) && check_no_links(fd, source, err) < 0)
        return -1;
    /* Were it not private, what the host mounts there later would appear inside, and be writable. */
    bool writable = flags & TREE_WRITABLE;
    struct mount_attr limits = {.attr_set =
                                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY),
                                .propagation = MS_PRIVATE};
    if (mount_setattr(fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &limits, sizeof(limits)) < 0) {
        fail_errno(err, "cannot restrict the mount of %s", source);
        return diagnose_namespaces(err);
    }
    if ((flags & TREE_AS_AGENT) && show_owner_as_agent(fd, source, writable, err) < 0)
        return -1;
    return take_fd(&fd);
}

int tree_clone_from_host(const char *source, bool writable, struct error *err)
{
    unsigned flags = writable ? TREE_WRITABLE : 0;
    if (ids_use_range())
        return tree_clone(source, flags | TREE_AS_AGENT, err);
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0) {
        fail_errno(err, "cannot create namespaces");
        return diagnose_namespaces(err);
    }
    return tree_clone(source, flags, err);
}

static int create_entry(int dir_fd, const char *name, bool folder)
{
    return folder ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG | 0644, 0);
}

/* The sandbox's own root is read-only, so a mount point there is made through a writable twin. */
static int create_mount_point(int dir_fd, const char *name, bool folder)
{
    if (create_entry(dir_fd, name, folder) == 0 || errno == EEXIST)
        return 0;
    struct stat here, root;
    if (errno != EROFS || fstat(dir_fd, &here) < 0 || stat("/", &root) < 0 || here.st_dev != root.st_dev)
        return -1;
    AUTO_FD int twin = open_tree(dir_fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    if (twin < 0 || mount_setattr(twin, "", AT_EMPTY_PATH, &writable, sizeof(writable)) < 0)
        return -1;
    return create_entry(twin, name, folder);
}

/* Moves *place one name down. */
static int descend(int *place, const char *name, bool folder, struct error *err)
{
    if (streq(name, ".."))
        return fail(err, ERR_INVALID_ARGUMENT, "the path has \"..\" in it");
    AUTO_FD int next = openat(*place, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0 && errno == ENOENT && create_mount_point(*place, name, folder) == 0)
        next = openat(*place, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (next < 0 || fstat(next, &info) < 0)
        return fail_errno(err, "cannot create \"%s\"", name);
    if (S_ISLNK(info.st_mode))
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is a symbolic link", name);
    if (S_ISDIR(info.st_mode) != folder)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is %s a folder", name, folder ? "not" : "already");
    close_fd(place);
    *place = take_fd(&next);
    return 0;
}

int tree_graft(int tree_fd, const char *target, struct error *err)
{
    struct stat tree;
    AUTO_FD int place = open("/", O_PATH | O_CLOEXEC);
    if (place < 0 || fstat(tree_fd, &tree) < 0)
        return fail_errno(err, "cannot mount at %s", target);
    AUTO_FREE char *names = xstrdup(target);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest), *next; name; name = next) {
        next = strtok_r(NULL, "/", &rest);
        if (descend(&place, name, next || S_ISDIR(tree.st_mode), err) < 0) {
            error_prefix(err, "cannot mount at %s in the sandbox", target);
            return error_hint(
                err, "choose another place, as in --mount FOLDER:/mnt/data; or, if a stopped sandbox left "
                     "something in the way, move that aside in sandboxes/NAME/local in Hutch's state folder");
        }
    }
    if (move_mount(tree_fd, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail_errno(err, "cannot mount at %s", target);
    return 0;
}
