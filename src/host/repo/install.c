#include "host/repo/install.h"

#include "host/placement/host_program.h"
#include "host/placement/placement.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODULES "/node_modules/"

enum {
    SHEBANG_MAX = 256 /* as in the kernel */
};

/*
 * How much of a program's real path names its install. A global package of npm, in PREFIX/lib, holds its own
 * dependencies; other layouts put them beside it. Any other program is one file, whose folder may hold
 * anything.
 */
static size_t install_length(const char *real)
{
    const char *modules = strstr(real, MODULES);
    if (!modules)
        return strlen(real);
    const char *package = modules + strlen(MODULES);
    const char *global = strstr(real, "/lib" MODULES);
    if (!global || global + strlen("/lib") != modules)
        return (size_t)(package - 1 - real);
    const char *end = strchrnul(package, '/');
    return (size_t)((*package == '@' && *end ? strchrnul(end + 1, '/') : end) - real);
}

int install_lend(const struct site *site, const char *on_host, char **inside, struct error *err)
{
    if (host_program_is_redirectable(site, on_host)) {
        fail(err, ERR_DENIED, "the way to %s leads through a folder that the sandbox can write", on_host);
        return error_hint(err, "install it outside the checkout and other writable mounts");
    }
    AUTO_FREE char *real = realpath(on_host, NULL);
    AUTO_FREE char *source = real ? xstrndup(real, install_length(real)) : NULL;
    struct stat status;
    if (!source || stat(real, &status) < 0)
        return fail_errno(err, "cannot find %s", on_host);
    if (!S_ISREG(status.st_mode))
        return fail(err, ERR_NOT_FOUND, "%s is not a program", on_host);
    if (!runs_an_image(site) && after_prefix(real, "/usr/")) {
        *inside = TAKE(real);
        return 0;
    }
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    if (!site_provides(site, PROVIDES_HOST_PROGRAMS)) {
        fail(err, ERR_UNAVAILABLE, "the %s placement cannot show %s to the sandbox", site_kind(site)->name,
             real);
        return error_hint(err, "use a --template that has it");
    }
    if (stat(source, &status) < 0)
        return fail_errno(err, "cannot find %s", source);
    /* An upgrade replaces the install, and nothing can be mounted over a deleted one: each gets its own
     * place. */
    AUTO_FREE char *target =
        xasprintf("/run/installs/%jx-%jx%s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                  S_ISDIR(status.st_mode) ? strstr(source, "/node_modules") : strrchr(on_host, '/'));
    if (placement->lend_folder(site, source, target, err) < 0)
        return -1;
    *inside = xasprintf("%s%s", target, real + strlen(source));
    return 0;
}

static bool is_node_script(const char *path)
{
    char line[SHEBANG_MAX + 1] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, line, SHEBANG_MAX) < 0)
        return false;
    *strchrnul(line, '\n') = '\0';
    return after_prefix(line, "#!") && strstr(line, " node");
}

char *install_node(const char *on_host)
{
    if (!is_node_script(on_host))
        return NULL;
    /* Version managers keep each node beside the programs that were installed for it. */
    AUTO_FREE char *beside = xasprintf("%.*s/node", (int)(strrchr(on_host, '/') - on_host), on_host);
    return access(beside, X_OK) == 0 ? TAKE(beside) : process_locate("node");
}
