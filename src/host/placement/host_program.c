#include "host/placement/host_program.h"

#include "host/placement/system.h"
#include "lib/base/text.h"

#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

static bool holds_home(const char *folder)
{
    AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
    return path_is_within(home ?: "/", folder);
}

static bool sandbox_can_write(const struct site *site, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    size_t index;
    json_t *mount;
    json_array_foreach(json_object_get(site->config, "mounts"), index, mount) {
        AUTO_FREE char *source = json_to_bytes(json_object_get(mount, "source"));
        if (real && source && json_get_bool(mount, "writable") && path_is_within(real, source))
            return true;
    }
    return false;
}

/* The way includes the folders that each link's target passes through, which realpath() does not show. */
bool host_program_is_redirectable(const struct site *site, const char *program)
{
    AUTO_FREE char *way = xstrdup(program);
    for (size_t end = 0, links = 0; way[end];) {
        AUTO_FREE char *folder = xstrndup(way, end + 1);
        if (sandbox_can_write(site, folder) || links > LINKS_MAX)
            return true;
        end += 1 + strcspn(way + end + 1, "/");
        AUTO_FREE char *step = xstrndup(way, end);
        char target[PATH_MAX] = "";
        if (readlink(step, target, sizeof(target) - 1) < 0)
            continue;
        char *followed = xasprintf("%s%s%s", *target == '/' ? "" : folder, target, way + end);
        free(way);
        way = followed;
        end = 0;
        links++;
    }
    return sandbox_can_write(site, way);
}

static int host_folder_lend(const struct guest_link *guest, const char *folder, const char *program,
                            char **path, struct error *err)
{
    /* At its own path it could cover an image's files, or lie in a folder that agent may not enter. */
    const char *under = runs_an_image(&guest->site) ? "/run/host" : "";
    AUTO_FREE char *target = xasprintf("%s%s", under, folder);
    if (guest->placement->lend_folder(&guest->site, folder, target, err) < 0)
        return error_prefix(err, "cannot show %s to the sandbox", program);
    *path = xasprintf("%s%s", under, program);
    return 0;
}

int host_program_lend(const struct guest_link *guest, const struct host_program *kind, const char *program,
                      char **path, struct error *err)
{
    AUTO_FREE char *real = realpath(program, NULL);
    if (!real || access(real, X_OK) < 0) {
        fail_errno(err, "cannot run %s", program);
        return error_hint(err, "set %s to the full path of a %s, or unset it", kind->variable, kind->title);
    }
    struct stat status;
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode)) {
        fail(err, ERR_NOT_FOUND, "%s is not a program", program);
        return error_hint(err, "set %s to %s's own file, not to its folder", kind->variable, kind->title);
    }
    if (host_program_is_redirectable(&guest->site, program)) {
        fail(err, ERR_DENIED, "the way to %s leads through a folder that the sandbox can write", program);
        return error_hint(err, "mount that folder read-only, or set %s to the path inside", kind->variable);
    }
    AUTO_FREE char *copy = xstrdup(real);
    AUTO_FREE char *install = kind->install_folder ? kind->install_folder(real) : NULL;
    const char *folder = install ?: dirname(copy);
    if (holds_home(folder)) {
        fail(err, ERR_DENIED, "running %s would show the sandbox all of %s", real, folder);
        return error_hint(err, "keep %s in a folder of its own", kind->title);
    }
    return host_folder_lend(guest, folder, real, path, err);
}
