/*
 * The `host` template, as tables. All that comes from the host is bound first, and made read-only in one
 * recursive call; the sandbox's own filesystems go on top.
 */
#include "inside/isolation/mounts.h"
#include "inside/isolation/root.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/mount.h>
#include <unistd.h>

static const struct skeleton_entry skeleton[] = {
    {"etc"},
    {"home/agent"},
    {"mnt"},
    {"opt"},
    {"proc"},
    {"run"},
    {"tmp"},
    {"var/tmp"},
    {"workspace"},
    {"etc/localtime", "/usr/share/zoneinfo/Etc/UTC"},
    {"etc/mtab", "../proc/self/mounts"},
    {"etc/os-release", "../usr/lib/os-release"},
    {"var/run", "../run"},
    {0},
};

/* Links into /usr on most systems, and folders on the rest. */
static const char *const system_folders[] = {"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"};

/* Shown read-only, if the host has them. Nothing that may hold a credential belongs here. */
static const char *const host_paths[] = {
    "/usr",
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
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/xdg",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
};

/* The same for names in /etc that end in a version. */
static const char *const versioned_settings[] = {"java-", "python3"};

static int show_system_folder(const char *path, struct error *err)
{
    char content[PATH_MAX];
    ssize_t length = readlink(path, content, sizeof(content) - 1);
    if (length < 0)
        return errno == ENOENT ? 0 : mounts_show(path, err);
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
                result = mounts_show(path, err);
            }
        }
    }
    closedir(etc);
    return result;
}

int root_build_host(const struct config *config, struct root_facts *facts, struct error *err)
{
    if (mounts_begin(err) < 0 || mounts_create(skeleton, err) < 0)
        return -1;
    if (config->e2b && symlink("agent", "home/user") < 0)
        return fail_errno(err, "cannot create /home/user");
    FOR_EACH(path, system_folders)
        if (show_system_folder(*path, err) < 0)
            return -1;
    FOR_EACH(path, host_paths)
        if (mounts_show(*path, err) < 0)
            return -1;
    if (show_versioned_settings(err) < 0 || etc_generate(config->name, err) < 0 ||
        mounts_add_devices(err) < 0 || mounts_restrict(".", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, err) < 0)
        return -1;
    return mounts_finish(config, facts, err);
}
