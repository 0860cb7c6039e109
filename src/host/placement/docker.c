/* --on docker://CONTAINER and podman://CONTAINER, through the engine's own command and configuration. */
#include "host/placement/transport.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <ctype.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
    NAME_LENGTH_MAX = 255,
    ANSWER_MAX = 64 << 10,
    SETTLE_US = 200 * 1000,
};

static const struct state {
    const char *name;
    enum fate fate;
    const char *remedy; /* the engine's verb */
} states[] = {
    {"exited", FATE_STOPPED, "start"},  {"stopped", FATE_STOPPED, "start"},
    {"created", FATE_STOPPED, "start"}, {"initialized", FATE_STOPPED, "start"},
    {"dead", FATE_STOPPED, "rm"},       {"paused", FATE_UNREACHABLE, "unpause"},
};

static int check(const struct site *site, struct error *err)
{
    const char *name = site_address(site), *engine = site_kind(site)->name;
    if (!isalnum((unsigned char)*name) || name[strspn(name, NAME_CHARACTERS)] ||
        strlen(name) > NAME_LENGTH_MAX) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%.200s\" is not the name or id of a container", name);
        return error_hint(err, "name one that `%s ps` lists, as in --on %s://dev", engine, engine);
    }
    return transport_needs(engine, ERR_NOT_FOUND,
                           "install it, or name another command with --on exec:COMMAND", err);
}

/* Podman looks for its detach keys even without a terminal, and could find them in our bytes. */
static char **command(const struct site *site, const char *const *argv)
{
    const char *name = site_address(site);
    return strv_join(streq(site_kind(site)->name, "podman")
                         ? ARGV("podman", "exec", "-i", "--detach-keys=", name)
                         : ARGV("docker", "exec", "-i", name),
                     argv);
}

/* The engine's word for the container's state, "gone", or NULL if it does not say. To be freed. */
static char *inspect(const struct site *site, int64_t timeout_ms)
{
    const struct process process = {
        ARGV(site_kind(site)->name, "container", "inspect", "--format={{.State.Status}}", site_address(site)),
        .own_group = true};
    AUTO_RESULT struct process_result result = {0};
    if (process_run(&process, timeout_ms, ANSWER_MAX, &result, IGNORE_ERROR) < 0)
        return NULL;
    const char *said = buf_text(&result.output);
    if (result.status == 0)
        return xstrndup(said, strcspn(said, "\r\n"));
    return strcasestr(buf_text(&result.errors), "no such container") ? xstrdup("gone") : NULL;
}

/* On its way to being removed or restarted, a container passes through states that would mislead. */
static char *settled_state(const struct site *site, int64_t timeout_ms)
{
    int64_t deadline = loop_now() + timeout_ms;
    char *state = inspect(site, timeout_ms);
    while (state && !streq(state, "gone") && loop_now() + SETTLE_US / 1000 < deadline) {
        usleep(SETTLE_US);
        char *next = inspect(site, deadline - loop_now());
        if (!next)
            break;
        bool settled = streq(next, state) && !streq(next, "stopping") && !streq(next, "removing");
        free(state);
        state = next;
        if (settled)
            break;
    }
    return state;
}

static enum fate explain(const struct site *site, int64_t timeout_ms, struct error *why)
{
    const char *name = site_address(site), *engine = site_kind(site)->name;
    AUTO_FREE char *state = settled_state(site, timeout_ms);
    if (!state)
        return FATE_UNREACHABLE;
    if (streq(state, "gone")) {
        fail(why, ERR_NOT_FOUND, "%s has no container \"%s\"", engine, name);
        return FATE_GONE;
    }
    FOR_EACH(known, states)
        if (streq(state, known->name)) {
            fail(why, ERR_UNAVAILABLE, "container \"%s\" is not running (%s)", name, state);
            error_hint(why, "%s %s %s", engine, known->remedy, name);
            return known->fate;
        }
    if (strstr(why->message, "/bin/sh") &&
        (strcasestr(why->message, "no such file") || strstr(why->message, "not found in"))) {
        fail(why, ERR_UNAVAILABLE, "container \"%s\" has no /bin/sh, which Hutch needs to copy its guest in",
             name);
        error_hint(why, "use an image with a shell; BusyBox is enough");
    }
    return FATE_UNREACHABLE;
}

const struct transport container_transport = {.check = check, .command = command, .explain = explain};
