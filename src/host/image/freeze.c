/*
 * A minder process pauses and resumes the sandbox, so that not even SIGKILL for the command leaves it paused.
 * It inherits the sandbox's lock. It answers twice on a socket, each time with an error that is empty for
 * success: once the sandbox is paused, and once it runs again. In between, the command sends a byte for
 * "done".
 */
#include "host/image/freeze.h"

#include "host/placement/placement.h"
#include "host/sandbox/client.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "model/status.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOCK_SECONDS = 120, /* other copies of the same sandbox take turns */
    KEEPER_MS = 30000,
    RESUME_TRIES = 4
};

int freeze_open(struct site *site, const char *name, struct error *err)
{
    if (site_open_locked(site, name, false, LOCK_SECONDS, err) < 0 || site_load(site, err) < 0)
        return -1;
    if (site_provides(site, PROVIDES_COPIES))
        return 0;
    fail(err, ERR_UNAVAILABLE, "the %s placement has no snapshots or forks: its files are elsewhere",
         site_kind(site)->name);
    return error_hint(err, "copy them with `hutch cp`");
}

static int ask_keeper(const struct site *site, const char *operation, json_t **result, struct error *err)
{
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", site->name);
    return client_ask(site->name, operation, arguments, KEEPER_MS, result, err);
}

static int pause_by_keeper(const struct site *site, bool *must_resume, struct error *err)
{
    AUTO_JSON json_t *before = NULL, *after = NULL;
    if (ask_keeper(site, "status", &before, err) < 0)
        return -1;
    int result = ask_keeper(site, "pause", &after, err);
    RECORD_FROM(sandbox_status, status, before);
    /* A keeper that is late, or that died before it could answer, may have paused it all the same. */
    *must_resume = result == 0 ? !json_get_bool(after, "was_paused") : !status.paused_by;
    return result;
}

static int hold(const struct site *site, bool *must_resume, struct error *err)
{
    if (keeper_is_alive(site))
        return pause_by_keeper(site, must_resume, err) < 0
                   ? error_prefix(err, "cannot pause sandbox \"%s\"", site->name)
                   : 0;
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    if (!placement->is_running(site))
        return 0;
    fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" runs without a keeper, so it cannot be paused", site->name);
    return error_hint(err, "hutch start %s", site->name);
}

/* A guest that has lost its keeper would stay paused. One that has ended, as at its --ttl, needs nothing. */
static int resume_without_keeper(const struct site *site, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    int fd = placement ? placement->connect(site, err) : -1;
    if (fd < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    AUTO_CLIENT struct mux *guest = mux_create(
        stream_from_fd(fd), &(struct mux_setup){.side = MUX_CALLER, .json_max = MUX_KEEPER_JSON_MAX});
    return client_call(guest, client_request("resume", NULL), KEEPER_MS, NULL, err);
}

/* After a keeper's death there is soon either a successor to ask, or a free lock. */
static int release(const struct site *site, struct error *err)
{
    for (int tries = 0; tries < RESUME_TRIES; tries++) {
        if (ask_keeper(site, "resume", NULL, err) == 0)
            return 0;
        struct error why; /* a throwaway sandbox that ends takes its lock with it */
        AUTO_FD int lock = keeper_lock_take(site, 1, &why);
        if (lock >= 0 ? resume_without_keeper(site, err) == 0 : why.code == ERR_NOT_FOUND)
            return 0;
        if (err->code == ERR_TIMEOUT)
            break;
    }
    error_prefix(err, "cannot resume sandbox \"%s\"", site->name);
    return error_hint(err, "hutch resume %s", site->name);
}

static void answer(int fd, int result, const struct error *err)
{
    send(fd, result < 0 ? err : IGNORE_ERROR, sizeof(*err), MSG_NOSIGNAL);
}

static void mind(const struct site *site, const struct freeze_work *work, int command_fd)
{
    struct error err = {0};
    bool must_resume = false;
    answer(command_fd, hold(site, &must_resume, &err), &err);
    /* The command's children share its end, so that closes only when none of them can write any more. */
    char byte;
    bool done = TEMP_FAILURE_RETRY(recv(command_fd, &byte, 1, 0)) == 1;
    answer(command_fd, must_resume ? release(site, &err) : 0, &err);
    if (!done)
        work->abandon(work->context);
}

static int hear(int minder_fd, struct error *err)
{
    if (TEMP_FAILURE_RETRY(recv(minder_fd, err, sizeof(*err), 0)) != sizeof(*err))
        return fail(err, ERR_INTERNAL, "the process that pauses and resumes the sandbox was killed");
    return *err->message ? -1 : 0;
}

int freeze_during(const struct site *site, const struct freeze_work *work, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot create a socket");
    AUTO_FD int ours = pair[0];
    AUTO_FD int theirs = pair[1];
    pid_t minder = fork();
    if (minder < 0)
        return fail_errno(err, "cannot start a process");
    if (minder == 0) {
        close_fd(&ours);
        setsid();
        signal(SIGTERM, SIG_IGN);
        mind(site, work, theirs);
        _exit(EXIT_SUCCESS);
    }
    close_fd(&theirs);

    int result = hear(ours, err) ?: work->run(work->context, err);
    /* A throwaway sandbox removes itself without the lock, beginning with this file. */
    if (result == 0 && faccessat(site->dir_fd, CONFIG_FILE, F_OK, 0) < 0)
        result = fail(err, ERR_NOT_FOUND, "sandbox \"%s\" ended while it was being copied", site->name);
    send(ours, "", 1, MSG_NOSIGNAL);
    int resumed = hear(ours, result < 0 ? IGNORE_ERROR : err);
    TEMP_FAILURE_RETRY(waitpid(minder, NULL, 0));
    return result ?: resumed;
}
