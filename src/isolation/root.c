/*
 * The `host` template, as tables. It is put together on a tmpfs in the working directory, so a relative
 * path is the sandbox's and an absolute one the host's. All that comes from the host is bound first, and
 * made read-only in one recursive call; the sandbox's own filesystems go on top.
 */
#include "isolation/root.h"

#include "base/file.h"
#include "base/text.h"
#include "isolation/diagnose.h"
#include "isolation/ids.h"
#include "isolation/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any folder would do that always exists, and that nothing below is taken from. */
#define STAGE "/tmp"

static const char *const folders[] = {
    ".hutch", "dev",  "dev/pts", "dev/shm", "etc", "home",    "home/agent", "mnt",
    "opt",    "proc", "run",     "tmp",     "var", "var/tmp", "workspace",
};

static const struct {
    const char *path;
    const char *content;
} links[] = {
    {"dev/fd", "/proc/self/fd"},
    {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"},
    {"dev/stderr", "/proc/self/fd/2"},
    {"dev/ptmx", "pts/ptmx"},
    {"etc/localtime", "/usr/share/zoneinfo/Etc/UTC"},
    {"etc/mtab", "../proc/self/mounts"},
    {"etc/os-release", "../usr/lib/os-release"},
    {"var/run", "../run"},
};

/* Links into /usr on most systems, and folders on the rest. */
static const char *const system_folders[] = {"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"};

/* Shown read-only, if the host has them. Nothing that may hold a credential belongs here. */
static const char *const host_paths[] = {
    "/usr",
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
    "/etc/X11",
    "/etc/alternatives",
    "/etc/ca-certificates/extracted",
    "/etc/chromium",
    "/etc/chromium.d",
    "/etc/dbus-1",
    "/etc/debian_version",
    "/etc/fonts",
    "/etc/groff",
    "/etc/ld.so.cache",
    "/etc/manpath.config",
    "/etc/mime.types",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/xdg",
    "/sys/devices/system/cpu",
    "/var/cache/fontconfig",
};

/* The same for names in /etc that end in a version. */
static const char *const versioned_settings[] = {"java-", "python3"};

static const struct {
    const char *path;
    const char *type;
    unsigned long flags;
    const char *options;
} filesystems[] = {
    {"dev/pts", "devpts", MS_NOEXEC, "ptmxmode=0666,mode=0620"},
    {"dev/shm", "tmpfs", MS_NODEV, "mode=1777"},
    {"run", "tmpfs", MS_NODEV, "mode=0755"},
    {"tmp", "tmpfs", MS_NODEV, "mode=1777"},
    {"var/tmp", "tmpfs", MS_NODEV, "mode=1777"},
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

static int create_file(const char *path, struct error *err)
{
    if (mknod(path, S_IFREG | 0644, 0) == 0)
        return 0;
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (make_folders(AT_FDCWD, parent, 0755, err) < 0)
        return -1;
    return mknod(path, S_IFREG | 0644, 0) < 0 ? fail_errno(err, "cannot create /%s", path) : 0;
}

static int show_host_path(const char *path, struct error *err)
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

static int show_system_folder(const char *path, struct error *err)
{
    char content[PATH_MAX];
    ssize_t length = readlink(path, content, sizeof(content) - 1);
    if (length < 0)
        return errno == ENOENT ? 0 : show_host_path(path, err);
    content[length] = '\0';
    return symlink(content, path + 1) < 0 ? fail_errno(err, "cannot create %s", path) : 0;
}

static int show_versioned_settings(struct error *err)
{
    DIR *etc = opendir("/etc");
    if (!etc)
        return fail_errno(err, "cannot list /etc");
    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(etc));) {
        FOR_EACH(prefix, versioned_settings) {
            if (after_prefix(entry->d_name, *prefix)) {
                AUTO_FREE char *path = xasprintf("/etc/%s", entry->d_name);
                result = show_host_path(path, err);
            }
        }
    }
    closedir(etc);
    return result;
}

static int restrict_mounts(const char *path, unsigned attributes, struct error *err)
{
    struct mount_attr limits = {.attr_set = attributes};
    if (mount_setattr(AT_FDCWD, path, AT_RECURSIVE, &limits, sizeof(limits)) < 0)
        return fail_errno(err, "cannot make the sandbox's %s read-only", path);
    return 0;
}

static int build_read_only_part(json_t *config, struct error *err)
{
    FOR_EACH(folder, folders)
        if (make_folders(AT_FDCWD, *folder, 0755, err) < 0)
            return -1;
    FOR_EACH(link, links)
        if (symlink(link->content, link->path) < 0)
            return fail_errno(err, "cannot create /%s", link->path);
    FOR_EACH(path, system_folders)
        if (show_system_folder(*path, err) < 0)
            return -1;
    FOR_EACH(path, host_paths)
        if (show_host_path(*path, err) < 0)
            return -1;
    if (show_versioned_settings(err) < 0 || etc_generate(config, err) < 0 ||
        create_file(&GUEST_INSIDE[1], err) < 0)
        return -1;
    return restrict_mounts(".", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, err);
}

static int mount_own_filesystems(struct error *err)
{
    FOR_EACH(fs, filesystems)
        if (mount(fs->type, fs->path, fs->type, fs->flags | MS_NOSUID, fs->options) < 0)
            return fail_errno(err, "cannot mount /%s", fs->path);
    if (make_folders(AT_FDCWD, "run/user", 0755, err) < 0)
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
            if (restrict_mounts(part->path, MOUNT_ATTR_RDONLY, err) < 0)
                return -1;
        } else if (errno != ENOENT) {
            return fail_errno(err, "cannot cover /%s", part->path);
        }
    }
    return 0;
}

int root_build(json_t *config, struct root_facts *facts, struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("hutch", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0 || chdir(STAGE) < 0) {
        fail_errno(err, "cannot mount the sandbox's root");
        return diagnose_namespaces(err);
    }
    if (build_read_only_part(config, err) < 0 || mount_own_filesystems(err) < 0 ||
        mount_proc(json_get_bool(config, "nested"), facts, err) < 0)
        return -1;
    /* This stacks the old root on the new one, from where it can be detached. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail_errno(err, "cannot move into the sandbox's root");
    return 0;
}
