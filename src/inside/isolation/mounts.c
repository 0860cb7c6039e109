#include "inside/isolation/mounts.h"

#include "inside/isolation/caps.h"
#include "inside/isolation/diagnose.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any folder would do that always exists, and that nothing below is taken from. */
#define STAGE "/tmp"

enum {
    BYTES_PER_FILE = 8192 /* as tmpfs has by default; each file takes about 1 KiB beyond its size */
};

static const struct skeleton_entry skeleton[] = {
    {"dev/pts"},
    {"dev/shm"},
    {&PROFILE_INSIDE[1]},
    {&RUNTIME_STORE[1]},
    {"dev/fd", "/proc/self/fd"},
    {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"},
    {"dev/stderr", "/proc/self/fd/2"},
    {"dev/ptmx", "pts/ptmx"},
    {0},
};

static const char *const devices[] = {
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
    "/sys/devices/system/cpu",
};

/*
 * Files in memory cannot be reclaimed, so the shares leave room for the command that deletes them. They
 * are for caps_memory_share().
 */
static const struct filesystem {
    const char *path;
    const char *type;
    unsigned long flags;
    const char *options;
    int share;
} filesystems[] = {
    {"dev/pts", "devpts", MS_NOEXEC, "ptmxmode=0666,mode=0620"},
    {"dev/shm", "tmpfs", MS_NODEV, "mode=1777", 8},
    {"run", "tmpfs", MS_NODEV, "mode=0755", 1},
    {"tmp", "tmpfs", MS_NODEV, "mode=1777", 12},
    {"var/tmp", "tmpfs", MS_NODEV, "mode=1777", 2},
};

/* Parts of /proc that change the whole machine, or tell of the host's users and memory. */
static const struct {
    const char *path;
    const char *cover;
} proc_covers[] = {
    {"proc/acpi", "proc/acpi"},      {"proc/bus", "proc/bus"},   {"proc/fs", "proc/fs"},
    {"proc/irq", "proc/irq"},        {"proc/scsi", "proc/scsi"}, {"proc/sys", "proc/sys"},
    {"proc/kcore", "dev/null"},      {"proc/keys", "dev/null"},  {"proc/sysrq-trigger", "dev/null"},
    {"proc/timer_list", "dev/null"},
};

int mounts_begin(struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("hutch", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755,size=16m") < 0 || chdir(STAGE) < 0) {
        fail_errno(err, "cannot mount the sandbox's root");
        return diagnose_namespaces(err);
    }
    return 0;
}

static int create_file(const char *path, struct error *err)
{
    if (mknod(path, S_IFREG | 0644, 0) == 0)
        return 0;
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (make_folders(AT_FDCWD, parent, 0755, err) < 0)
        return -1;
    return mknod(path, S_IFREG | 0644, 0) < 0 ? fail_errno(err, "cannot create /%s", path) : 0;
}

int mounts_show(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return errno == ENOENT || errno == EACCES ? 0 : fail_errno(err, "cannot examine %s", path);
    const char *inside = path + 1;
    if ((S_ISDIR(info.st_mode) ? make_folders(AT_FDCWD, inside, 0755, err) : create_file(inside, err)) < 0)
        return -1;
    if (mount(path, inside, NULL, MS_BIND | MS_REC, NULL) < 0)
        return fail_errno(err, "cannot mount %s", path);
    return 0;
}

int mounts_create(const struct skeleton_entry *entries, struct error *err)
{
    for (const struct skeleton_entry *entry = entries; entry->path; entry++) {
        if (entry->link && symlink(entry->link, entry->path) < 0)
            return fail_errno(err, "cannot create /%s", entry->path);
        if (!entry->link && make_folders(AT_FDCWD, entry->path, 0755, err) < 0)
            return -1;
    }
    return 0;
}

int mounts_add_devices(struct error *err)
{
    if (mounts_create(skeleton, err) < 0)
        return -1;
    FOR_EACH(path, devices)
        if (mounts_show(*path, err) < 0)
            return -1;
    return create_file(&GUEST_INSIDE[1], err);
}

int mounts_restrict(const char *path, unsigned attributes, struct error *err)
{
    struct mount_attr limits = {.attr_set = attributes};
    if (mount_setattr(AT_FDCWD, path, AT_RECURSIVE, &limits, sizeof(limits)) < 0)
        return fail_errno(err, "cannot make the sandbox's %s read-only", path);
    return 0;
}

static int mount_filesystem(const struct filesystem *fs, struct root_facts *facts)
{
    long long size = caps_memory_share(fs->share);
    facts->memory_folders += size;
    AUTO_FREE char *sized =
        xasprintf("%s,size=%lld,nr_inodes=%lld", fs->options, size, size / BYTES_PER_FILE);
    return mount(fs->type, fs->path, fs->type, fs->flags | MS_NOSUID, fs->share ? sized : fs->options);
}

/* Hutch's own files share the size of /tmp, but lie outside it, where emptying /tmp does not reach. */
static int divide_tmp(struct error *err)
{
    if (mkdir("tmp/hutch", 0755) < 0 || mkdir("tmp/tmp", 0) < 0 || chmod("tmp/tmp", 01777) < 0 ||
        mount("tmp/hutch", &RUNTIME_STORE[1], NULL, MS_BIND, NULL) < 0 ||
        mount("tmp/tmp", "tmp", NULL, MS_BIND, NULL) < 0)
        return fail_errno(err, "cannot mount " RUNTIME_STORE);
    return 0;
}

static int mount_own_filesystems(const struct config *config, struct root_facts *facts, struct error *err)
{
    /* An image has a writable /var/tmp of its own. */
    bool on_image = root_is_image(config);
    FOR_EACH(fs, filesystems)
        if (!(on_image && streq(fs->path, "var/tmp")) && mount_filesystem(fs, facts) < 0)
            return fail_errno(err, "cannot mount /%s", fs->path);
    if (divide_tmp(err) < 0 || make_folders(AT_FDCWD, "run/user", 0755, err) < 0)
        return -1;
    return make_folders(AT_FDCWD, "run/user/1000", 0700, err);
}

static int mount_proc(bool nested, struct root_facts *facts, struct error *err)
{
    if (mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0) {
        fail_errno(err, "cannot mount /proc");
        return diagnose_proc(err);
    }
    /* The network is the sandbox's own, so agent may have port 80. */
    if (write_setting("proc/sys/net/ipv4/ip_unprivileged_port_start", "0", err) < 0)
        return -1;

    /*
     * A cover would keep a nested sandbox from mounting a /proc of its own. Without one, the files'
     * modes still protect them from all but the machine's root.
     */
    struct stat info;
    if (stat("proc/sys", &info) < 0)
        return fail_errno(err, "cannot examine /proc/sys");
    facts->agent_is_host_root = info.st_uid == AGENT_ID;
    facts->proc_covered = !nested || facts->agent_is_host_root;
    if (!facts->proc_covered)
        return 0;
    FOR_EACH(part, proc_covers) {
        if (mount(part->cover, part->path, NULL, MS_BIND, NULL) == 0) {
            if (mounts_restrict(part->path, MOUNT_ATTR_RDONLY, err) < 0)
                return -1;
        } else if (errno != ENOENT) {
            return fail_errno(err, "cannot cover /%s", part->path);
        }
    }
    return 0;
}

int mounts_finish(const struct config *config, struct root_facts *facts, struct error *err)
{
    if (mount_own_filesystems(config, facts, err) < 0 || mount_proc(config->nested, facts, err) < 0)
        return -1;
    /* This stacks the old root on the new one, from where it can be detached. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail_errno(err, "cannot move into the sandbox's root");
    return 0;
}
