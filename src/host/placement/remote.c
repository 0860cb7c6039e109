/* A placement's operations, for all that have a transport. */
#include "host/placement/remote.h"

#include "host/placement/remote_call.h"
#include "model/options/options.h"

#include <sys/socket.h>

enum {
    LAUNCH_MS = 90000,
    STEP_MS = 20000,
    REMOVE_MS = 5 * 60 * 1000,
};

json_t *remote_isolation(const struct site *site)
{
    json_t *isolation = json_object();
    if (transport_of(site)->describe)
        transport_of(site)->describe(site, isolation);
    return isolation;
}

static bool is_running(const struct site *site)
{
    return remote_state_is(site, "running");
}

static int check(const struct site *site, struct error *err)
{
    return transport_of(site)->check(site, err);
}

/* Records an end, and words the error for the user. */
static int report(const struct site *site, enum fate fate, struct error *err)
{
    if (fate == FATE_STOPPED || fate == FATE_GONE)
        remote_state_save(site, fate == FATE_GONE ? "gone" : "stopped", err->message, IGNORE_ERROR);
    if (fate == FATE_RUNNING)
        return -1;
    err->code = fate == FATE_GONE ? ERR_NOT_FOUND : ERR_UNAVAILABLE;
    if (!*err->hint && fate != FATE_UNREACHABLE)
        error_hint(err, "hutch %s %s", fate == FATE_GONE ? "rm" : "start", site->name);
    return error_prefix(err, "sandbox \"%s\" %s", site->name,
                        fate == FATE_GONE      ? "is gone"
                        : fate == FATE_STOPPED ? "has stopped"
                                               : "is unreachable");
}

int remote_launch(const struct site *site, struct error *err)
{
    const struct transport *transport = transport_of(site);
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    if (remote_state_is(site, "gone")) { /* starting afresh would hide that its files were lost */
        fail(err, ERR_NOT_FOUND, "%s", last.detail ?: "");
        return report(site, FATE_GONE, err);
    }
    /* First, so that whatever an interruption leaves there is found again. */
    if (remote_state_save(site, "running", NULL, err) < 0)
        return -1;
    enum fate fate = FATE_RUNNING;
    if (!last.id && transport->create && transport->create(site, err) < 0) {
        remote_forget(site);
        return error_prefix(err, "%s", site_on(site));
    }
    AUTO_JSON json_t *config = config_select(site->settings, OPTION_TO_GUEST);
    if (remote_call(site, "launch", &(struct remote_request){.config = config}, LAUNCH_MS, NULL, &fate,
                    err) == 0)
        return 0;
    if (last.id && fate == FATE_GONE)
        return report(site, fate, err);
    if (!last.id && fate != FATE_RUNNING && !transport->create)
        remote_forget(site); /* so that undoing this start does not wait for that place again */
    else
        remote_state_save(site, "stopped", err->message, IGNORE_ERROR);
    return error_prefix(err, "%s", site_on(site));
}

enum fate remote_probe(const struct site *site, int64_t timeout_ms, struct error *why)
{
    AUTO_RECORD struct remote_answer answer = {0};
    enum fate fate;
    if (remote_call(site, "probe", NULL, timeout_ms, &answer, &fate, why) < 0) {
        fate = fate == FATE_RUNNING ? FATE_UNREACHABLE : fate;
    } else if (!answer.running) {
        fate = answer.exists ? FATE_STOPPED : FATE_GONE;
        fail(why, ERR_UNAVAILABLE, fate == FATE_GONE ? "nothing of it is left there" : "its guest has ended");
    }
    report(site, fate, why);
    return fate;
}

int remote_connect(const struct site *site, pid_t *carrier, struct error *err)
{
    AUTO_STRV char **command = remote_command(site, "attach", err);
    AUTO_FD_PAIR int pair[2] = {-1, -1};
    if (!command)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot create a socket");
    *carrier = process_start(&(struct process){(const char *const *)command, .own_group = true},
                             (int[]){pair[1], pair[1], -1}, err);
    return *carrier < 0 ? -1 : take_fd(&pair[0]);
}

static int remove_files(const struct site *site, struct error *err)
{
    const struct transport *transport = transport_of(site);
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    enum fate fate = FATE_RUNNING;
    if (!last.id)
        return 0;
    int result = transport->destroy ? transport->destroy(site, err)
                 : remote_state_is(site, "gone")
                     ? 0
                     : remote_call(site, "remove", NULL, REMOVE_MS, NULL, &fate, err);
    if (result < 0 && fate != FATE_GONE && fate != FATE_STOPPED)
        return report(site, fate, err);
    remote_forget(site);
    return 0;
}

/* What has stopped or gone with its place needs no ending. */
static int kill_all(const struct site *site, struct error *err)
{
    enum fate fate;
    if (!is_running(site))
        return 0;
    /* Nothing in it is to be kept, and the workload cannot keep its place from being deleted. */
    if (transport_of(site)->destroy && site->settings->throwaway)
        return remove_files(site, err);
    if (remote_call(site, "kill", NULL, STEP_MS, NULL, &fate, err) == 0)
        return remote_state_save(site, "stopped", NULL, err);
    report(site, fate, err);
    return fate == FATE_STOPPED || fate == FATE_GONE ? 0 : -1;
}

static int open_profile(const struct site *site, const char *id, char **path, struct error *err)
{
    AUTO_RECORD struct remote_answer answer = {0};
    enum fate fate;
    if (remote_call(site, "open_profile", &(struct remote_request){.profile = id}, STEP_MS, &answer, &fate,
                    err) < 0)
        return -1;
    *path = answer.path ? xstrdup(answer.path) : NULL;
    return *path ? 0 : fail(err, ERR_INTERNAL, "the guest gave no path for the profile");
}

static int close_profile(const struct site *site, struct error *err)
{
    enum fate fate;
    return remote_call(site, "close_profile", NULL, STEP_MS, NULL, &fate, err);
}

const struct placement remote_placement = {
    .check = check,
    .is_running = is_running,
    .kill = kill_all,
    .remove = remove_files,
    .open_profile = open_profile,
    .close_profile = close_profile,
};
