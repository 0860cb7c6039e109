/*
 * Showing the sandbox what is the user's: a program that is installed on the host, or a profile. A keeper can
 * read all that its guest can, so it chooses neither.
 */
#include "host/monitor/handlers.h"
#include "host/placement/host_program.h"
#include "host/sandbox/chromium_places.h"
#include "host/sandbox/permit.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <libgen.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PACKAGED_CODE_SERVER "/usr/lib/code-server/bin/code-server"

/* How code-server is installed: where the program lies in its folder, and a file that proves the layout. */
static const struct layout {
    const char *program, *proof;
} layouts[] = {
    {"/bin/code-server", "out/node/entry.js"},                   /* a release */
    {"/bin/code-server", "share/code-server/out/node/entry.js"}, /* a conda prefix, which also has node */
    {"/out/node/entry.js", "lib/vscode"},                        /* npm */
};

/* The folder that the program at this real path needs, to be freed. */
static char *install_folder(const char *real)
{
    FOR_EACH(layout, layouts) {
        size_t length = strlen(real), tail = strlen(layout->program);
        if (length <= tail || !streq(real + length - tail, layout->program))
            continue;
        AUTO_FREE char *folder = xstrndup(real, length - tail);
        AUTO_FREE char *proof = xasprintf("%s/%s", folder, layout->proof);
        if (access(proof, F_OK) == 0)
            return TAKE(folder);
    }
    AUTO_FREE char *copy = xstrdup(real);
    return xstrdup(dirname(copy));
}

static bool holds_home(const char *folder)
{
    AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
    return path_is_within(home ?: "/", folder);
}

/* `variable` is the one that chooses such a program. */
static int lend(struct request *request, const char *title, const char *variable, const char *program,
                bool is_shell, struct error *err)
{
    const struct site *site = request->site;
    if (!site_provides(site, PROVIDES_HOST_PROGRAMS))
        return fail(err, ERR_DENIED, "the %s placement shows no program of this machine",
                    site_kind(site)->name);
    AUTO_FREE char *real = realpath(program, NULL);
    if (!real || access(real, X_OK) < 0) {
        fail_errno(err, "cannot run %s", program);
        return error_hint(err, "set %s to the full path of a %s, or unset it", variable, title);
    }
    struct stat status;
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode)) {
        fail(err, ERR_NOT_FOUND, "%s is not a program", program);
        return error_hint(err, "set %s to %s's own file, not to its folder", variable, title);
    }
    if (host_program_is_redirectable(site, program)) {
        fail(err, ERR_DENIED, "the way to %s leads through a folder that the sandbox can write", program);
        return error_hint(err, "mount that folder read-only, or set %s to the path inside", variable);
    }
    AUTO_FREE char *folder = install_folder(real);
    if (holds_home(folder)) {
        fail(err, ERR_DENIED, "running %s would show the sandbox all of %s", real, folder);
        return error_hint(err, "keep %s in a folder of its own", title);
    }
    /* At its own path it could cover an image's files, or lie in a folder that agent may not enter. */
    const char *under = runs_an_image(site) ? "/run/host" : "";
    AUTO_FREE char *target = xasprintf("%s%s", under, folder), *path = xasprintf("%s%s", under, real);
    if (site_placement(site, err)->lend_folder(site, folder, target, err) < 0)
        return error_prefix(err, "cannot show %s to the sandbox", real);
    request->result = RECORD_JSON(monitor_mount, .path = path, .is_shell = is_shell);
    return 0;
}

static int lend_chromium(struct request *request, const char *program, bool is_shell, struct error *err)
{
    if (!chromium_is_snap(program))
        return lend(request, "Chromium", "HUTCH_CHROMIUM", program, is_shell, err);
    fail(err, ERR_UNAVAILABLE, "this machine's Chromium is a snap, which cannot run in a sandbox");
    return error_hint(err, CHROMIUM_ALTERNATIVES);
}

int serve_lend_chromium(struct request *request, struct error *err)
{
    const struct monitor_program *wanted = &request->program;
    if (wanted->program)
        return permit_check("program", wanted->program, err)
                   ?: lend_chromium(request, wanted->program,
                                    strstr(basename((char *)wanted->program), "headless"), err);
    for (int64_t i = 0; i < MIN(wanted->places, (int64_t)COUNT(chromium_places)); i++) {
        const struct chromium_place *place = &chromium_places[i];
        bool fits =
            place->where != INSIDE && (!wanted->engine || streq(wanted->engine, "shell") == place->is_shell);
        AUTO_FREE char *program = fits ? chromium_on_host(place) : NULL;
        if (program)
            return lend_chromium(request, program, place->is_shell, err);
    }
    return 0;
}

int serve_lend_code_server(struct request *request, struct error *err)
{
    const char *program = request->program.program ?: "";
    /* Its makers' package puts a script there that calls the release by its full path. */
    bool is_packaged = streq(program, "/usr/bin/code-server") && access(PACKAGED_CODE_SERVER, X_OK) == 0;
    return permit_check("host_program", program, err)
               ?: lend(request, "code-server", "HUTCH_CODE_SERVER",
                       is_packaged ? PACKAGED_CODE_SERVER : program, false, err);
}

int serve_open_profile(struct request *request, struct error *err)
{
    const char *id = request->named.name;
    AUTO_FREE char *path = NULL;
    if (check_name(id, err) < 0 || permit_check("profile_id", id, err) < 0 ||
        site_placement(request->site, err)->open_profile(request->site, id, &path, err) < 0)
        return -1;
    request->result = RECORD_JSON(monitor_mount, .path = path);
    return 0;
}

int serve_close_profile(struct request *request, struct error *err)
{
    return site_placement(request->site, err)->close_profile(request->site, err);
}
