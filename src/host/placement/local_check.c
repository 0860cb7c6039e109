/* Which mounts the local placement refuses. */
#include "host/placement/local.h"

#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    MOUNTS_MAX = 256
};

/* A read-only mount still lets its sockets be connected to, and its devices' drivers be reached. */
static const struct {
    const char *path;
    const char *except;
    const char *holds;
} forbidden_sources[] = {
    {"/run", "/run/media", "the sockets of the host's services"},
    {"/proc", NULL, "the host's processes"},
    {"/sys", NULL, "the kernel's settings"},
    {"/dev", NULL, "the host's devices"},
};

/* What the sandbox needs for itself. Nothing may be mounted over these, nor within the closed ones. */
static const struct {
    const char *path;
    bool closed;
} reserved_targets[] = {
    {"/proc", true},        {"/sys", true},  {"/dev", true},   {"/.hutch", true},
    {"/usr", false},        {"/etc", false}, {"/home", false}, {"/run/user/1000", false},
    {INSIDE_RUNTIME, true},
};

/* realpath(), for a path whose end may not exist yet. */
static char *resolve_existing_part(const char *path)
{
    for (size_t length = strlen(path); length > 0; length--) {
        if (path[length] != '/' && path[length] != '\0')
            continue;
        AUTO_FREE char *head = xstrndup(path, length);
        AUTO_FREE char *real = realpath(head, NULL);
        if (real)
            return xasprintf("%s%s", streq(real, "/") && path[length] ? "" : real, path + length);
    }
    return xstrdup(path);
}

static int refuse_source(const char *source, const char *path, const char *holds, struct error *err)
{
    fail(err, ERR_DENIED, "cannot mount %s: the sandbox must not see %s, which holds %s", source, path,
         holds);
    return error_hint(err,
                      "mount a narrower folder that lies elsewhere, or copy the files in with `hutch cp`");
}

int local_check_source(const struct site *site, const char *source, struct error *err)
{
    FOR_EACH(rule, forbidden_sources)
        if ((path_is_within(source, rule->path) || path_is_within(rule->path, source)) &&
            !(rule->except && path_is_within(source, rule->except)))
            return refuse_source(source, rule->path, rule->holds, err);
    AUTO_FREE char *state = resolve_existing_part(site->state_root);
    if (path_is_within(source, state) || path_is_within(state, source))
        return refuse_source(source, state, "Hutch's state and every sandbox's tokens", err);

    struct stat info;
    if (stat(source, &info) < 0) {
        fail_errno(err, "cannot mount %s", source);
        return error_hint(err, "create it, even if it stays empty");
    }
    if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) {
        fail(err, ERR_DENIED, "cannot mount %s: it is neither a folder nor a plain file", source);
        return error_hint(err, "to reach a server on the host, use --host-port");
    }
    return 0;
}

/* The path without repeated or final slashes and "." parts. NULL if it is relative or has "..". */
static char *normalise(const char *path)
{
    if (*path != '/')
        return NULL;
    AUTO_BUF struct buf normal = {0};
    AUTO_FREE char *names = xstrdup(path);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (streq(name, "..") || strlen(name) > NAME_MAX)
            return NULL;
        if (!streq(name, "."))
            buf_printf(&normal, "/%s", name);
    }
    return normal.length ? buf_take(&normal) : xstrdup("/");
}

/* Adds the target to `taken`, a NULL-terminated vector with room for it. */
static int check_target(const char *given, char **taken, struct error *err)
{
    AUTO_FREE char *target = strlen(given) < PATH_MAX ? normalise(given) : NULL;
    if (!target)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a mount needs an absolute path of ordinary length without \"..\", unlike %s", given);
    FOR_EACH(rule, reserved_targets)
        if (path_is_within(rule->path, target) || (rule->closed && path_is_within(target, rule->path)))
            return fail(err, ERR_INVALID_ARGUMENT, "cannot mount at %s: the sandbox needs its own %s", target,
                        rule->path);
    for (; *taken; taken++)
        if (streq(*taken, target))
            return fail(err, ERR_INVALID_ARGUMENT, "two mounts have the same target, %s", target);
    *taken = TAKE(target);
    return 0;
}

/* `agent` has the caller's access to what it sees, so the files' modes would not protect them. */
static int check_state_is_hidden(const struct site *site, struct error *err)
{
    AUTO_FREE char *state = resolve_existing_part(site->state_root);
    if (!path_is_within(state, "/usr"))
        return 0;
    fail(err, ERR_DENIED, "Hutch's state and secrets are in %s, and every sandbox can read /usr", state);
    return error_hint(err, "set HUTCH_HOME to a folder outside /usr");
}

int local_check(const struct site *site, struct error *err)
{
    if (check_state_is_hidden(site, err) < 0)
        return -1;
    size_t count = site->settings->mounts.count;
    if (count > MOUNTS_MAX) {
        fail(err, ERR_TOO_LARGE, "a sandbox can have at most %d mounts", MOUNTS_MAX);
        return error_hint(err, "mount a folder that holds several of them");
    }
    AUTO_STRV char **taken = xcalloc(count + 1, sizeof(char *));
    FOR_EACH_ITEM(mount, site->settings->mounts) {
        if (local_check_source(site, mount->source, err) < 0)
            return -1;
        if (check_target(mount->target, taken, err) < 0)
            return error_hint(err, "choose another place for it, as in --mount FOLDER:/mnt/data");
    }
    return 0;
}
