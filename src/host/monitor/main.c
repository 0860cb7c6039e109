/*
 * The monitor, which has the user's rights. It launches the guest, does for the keeper what that may not, and
 * starts a new keeper whenever one dies. So it owns what must outlive a crash: the sandbox's lock, the
 * listening sockets, which no other user can then take, and the secret behind the URL tokens.
 */
#include "host/monitor/children.h"
#include "host/monitor/handlers.h"
#include "host/monitor/secrets.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/monitor_start.h"
#include "host/sandbox/permit.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <nettle/base16.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EARLY_DEATH_MS = 1000,
    BACKOFF_STEP_MS = 50,
    BACKOFF_MAX_MS = 500,
    EARLY_CRASHES_MAX = 20,
    FAREWELL_MS = 3000, /* for the keeper of an erased sandbox to answer its clients */
};

static struct {
    struct site site;
    int fds[KEEPER_FD_END]; /* those that each keeper gets alike */
    char token_secret[TOKEN_SECRET_LENGTH + 1];
    sigset_t signals;
    int signal_fd;
    struct child *keeper;
    volatile pid_t keeper_pid;
    int64_t born;
    int status, early_deaths; /* of the latest keeper */
    bool is_served, terminating;
    struct timer *backoff;
    struct watch *signal_watch, *permits_watch;
} monitor;

static int listen_on_loopback(void)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

static _Noreturn void leave(int status)
{
    child_end(monitor.keeper, FAREWELL_MS);
    children_end_all();
    children_reap();
    exit(status);
}

/* It works even while we block. A keeper that was taken over can hide its pid from all but us. */
static void on_kill_signal(int number)
{
    if (monitor.keeper_pid > 0)
        kill(monitor.keeper_pid, SIGKILL);
    _exit(EXIT_FAILURE);
}

/* Called when the keeper has exited, and when its last request was served, in either order. */
static void follow_keeper(void)
{
    int status = monitor.status;
    if (monitor.keeper || monitor.is_served)
        return;
    if (status == 0 || guest_was_erased())
        leave(EXIT_SUCCESS);
    AUTO_FREE char *how = describe_wait_status(status);
    bool was_cut_off = WIFEXITED(status) && WEXITSTATUS(status) == KEEPER_EXIT_AGAIN;
    if (!was_cut_off)
        log_line("the keeper %s", how);
    monitor.early_deaths = loop_now() - monitor.born < EARLY_DEATH_MS ? monitor.early_deaths + 1 : 0;
    if (monitor.early_deaths > EARLY_CRASHES_MAX && !was_cut_off &&
        !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
        leave(EXIT_FAILURE);
    timer_start(monitor.backoff, MIN(monitor.early_deaths * BACKOFF_STEP_MS, BACKOFF_MAX_MS));
}

static void on_keeper_exit(void *context, int status)
{
    monitor.keeper = NULL;
    monitor.keeper_pid = 0;
    monitor.status = status;
    requests_drain();
    follow_keeper();
}

static void on_hung_up(void *context)
{
    monitor.is_served = false;
    follow_keeper();
}

static int write_startup(const struct error *failure)
{
    const struct site *site = &monitor.site;
    AUTO_FREE char *artifacts = store_artifacts_dir(site);
    AUTO_JSON json_t *config = record_write(&config_record, site->settings);
    AUTO_JSON json_t *secrets = secrets_describe();
    AUTO_JSON json_t *why = failure ? error_to_json(failure) : NULL;
    AUTO_JSON json_t *startup =
        RECORD_JSON(keeper_startup, .name = site->name, .state_root = site->state_root,
                    .artifacts = artifacts, .config = config, .stored = stored_files(site),
                    .secrets = secrets, .failure = why, .token_secret = monitor.token_secret,
                    .respawned = monitor.born != 0, .leased = monitor.fds[MONITOR_LEASE_FD] >= 0);
    AUTO_FREE char *text = json_dumps(startup, JSON_COMPACT);
    AUTO_FD int fd = memfd_create("startup", MFD_CLOEXEC);
    return fd < 0 || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text) ? -1 : take_fd(&fd);
}

/* Launching anew would hide that everything inside was lost. */
static int reach_guest(const struct site *site, struct error *why)
{
    int fd = site_placement(site, why)->connect(site, why);
    if (fd >= 0 || why->code != ERR_NOT_FOUND)
        return fd;
    fail(why, ERR_UNAVAILABLE, "sandbox \"%s\" has stopped", site->name);
    return error_hint(why, "hutch start %s", site->name);
}

/* Takes over the stream of a guest that was just launched, or -1. */
static int start_keeper(int launched_fd, struct error *err)
{
    static const char *const variables[] = {"HUTCH_HOME",  "HUTCH_NOVNC", "http_proxy", "HTTP_PROXY",
                                            "https_proxy", "HTTPS_PROXY", "all_proxy",  "ALL_PROXY",
                                            "no_proxy",    "NO_PROXY",    NULL};
    const struct site *site = &monitor.site;
    struct error why;
    bool is_direct = site_provides(site, PROVIDES_DIRECT_LINK);
    AUTO_FD int guest = is_direct && launched_fd < 0 ? reach_guest(site, &why) : launched_fd;
    AUTO_FD int startup = write_startup(is_direct && guest < 0 ? &why : NULL);
    int calls[2], handover[2], fds[KEEPER_FD_END];
    if (startup < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, calls) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, handover) < 0)
        return fail_errno(err, "cannot start the keeper");
    AUTO_FD int journal = journal_open(site, &why);
    memcpy(fds, monitor.fds, sizeof(fds));
    fds[KEEPER_JOURNAL_FD] = journal < 0 ? STDIN_FILENO : journal; /* writing fails, and it asks again */
    fds[KEEPER_STARTUP_FD] = startup;
    fds[KEEPER_CALLS_FD] = calls[1];
    fds[KEEPER_HANDOVER_FD] = handover[1];
    fds[KEEPER_GUEST_FD] = guest;

    AUTO_FREE char *program = install_path("libexec/hutch/hutch-keeper");
    AUTO_FREE char **env = spawn_environment(variables);
    const struct spawn spawn = {program,    ARGV(program, site->state_root, site->name),
                                env,        fds,
                                COUNT(fds), .blocked = &monitor.signals /* until it is ready for them */};
    monitor.keeper = child_watch(monitor.keeper_pid = spawn_program(&spawn, err), on_keeper_exit, NULL);
    close(calls[1]);
    close(handover[1]);
    if (!monitor.keeper)
        return error_hint(err, SIDE_BY_SIDE);
    if (monitor.terminating)
        child_signal(monitor.keeper, SIGTERM);
    monitor.born = loop_now();
    monitor.is_served = true;
    requests_serve(site, calls[0], handover[0], on_hung_up);
    return 0;
}

static void on_backoff_over(void *context)
{
    struct error err;
    if (start_keeper(-1, &err) == 0)
        return;
    log_line("%s", err.message);
    leave(EXIT_FAILURE);
}

static void on_signal(void *context)
{
    struct signalfd_siginfo received;
    if (read(monitor.signal_fd, &received, sizeof(received)) > 0 && received.ssi_signo != SIGCHLD) {
        monitor.terminating = true;
        if (monitor.keeper)
            child_signal(monitor.keeper, SIGTERM);
    }
    children_reap();
}

static void on_permits(void *context)
{
    permits_collect(MONITOR_PERMITS_FD);
}

/* What a computer file asks for, the client vouched for when it stored the configuration. */
static void permit_apps(const struct config *config)
{
    if (config->computer)
        FOR_EACH_ITEM(app, config->computer->apps) {
            permits_grant(app->op, app->arguments);
            permits_grant(app->op, json_object_get(config->programs, app->name));
        }
    json_t *for_desktop = json_object_get(config->programs, "desktop");
    if (for_desktop)
        permits_grant("desktop_start", for_desktop);
}

/*
 * A dump would put secrets, tokens and the CA's key on disk. Linux ignores a limit of 0 when dumps are piped
 * to a collector, but takes 1 as a refusal, and no dump fits in a file of that size.
 */
static void hide_memory(void)
{
    struct rlimit core;
    prctl(PR_SET_DUMPABLE, 0UL);
    if (getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){MIN(core.rlim_max, 1), core.rlim_max});
}

static int open_ports(struct error *err)
{
    uint8_t secret[TOKEN_SECRET_LENGTH / 2];
    if ((monitor.fds[KEEPER_GATEWAY_FD] = listen_on_loopback()) < 0 ||
        (monitor.fds[KEEPER_VNC_FD] = listen_on_loopback()) < 0 || getrandom(secret, sizeof(secret), 0) < 0)
        return fail_errno(err, "cannot open a port on 127.0.0.1");
    base16_encode_update(monitor.token_secret, sizeof(secret), secret);
    return 0;
}

/* The guest comes first, so that the sandbox is built while the keeper loads. */
static int begin(const char *name, struct error *err)
{
    struct site *site = &monitor.site;
    const struct placement *placement = site_read(site, name, err) < 0 ? NULL : site_placement(site, err);
    if (!placement)
        return -1;
    int guest_fd = -1;
    if (!placement->is_running(site)) {
        unlinkat(site->dir_fd, STORED_RUNTIME, 0); /* it tells of an earlier guest */
        if (site_provides(site, PROVIDES_DIRECT_LINK) && (guest_fd = placement->launch(site, err)) < 0)
            return -1;
    }
    raise_file_limit();
    if (open_ports(err) == 0 && (monitor.fds[KEEPER_SECRETS_FD] = secrets_open(site, err)) >= 0 &&
        start_keeper(guest_fd, err) == 0)
        return 0;
    if (guest_fd >= 0)
        placement->kill(site, IGNORE_ERROR);
    return -1;
}

int main(int argc, char **argv)
{
    struct error err = {0};
    if (argc != 3 || fcntl(MONITOR_REPORT_FD, F_GETFD) < 0 || setenv("HUTCH_HOME", argv[1], 1) < 0 ||
        chdir("/") < 0) {
        fputs("hutch-monitor is started by hutch, not by hand\n", stderr);
        return 2;
    }
    signal(MONITOR_KILL_SIGNAL, on_kill_signal);
    lock_sign(ROLE_MONITOR);
    hide_memory();
    prctl(PR_SET_CHILD_SUBREAPER, 1UL);
    for (int fd = 0; fd < KEEPER_FD_END; fd++)
        monitor.fds[fd] =
            fd < MONITOR_LEASE_FD || (fd == MONITOR_LEASE_FD && fcntl(fd, F_GETFD) >= 0) ? fd : -1;
    sigaddset(&monitor.signals, SIGCHLD);
    sigaddset(&monitor.signals, SIGTERM);
    sigaddset(&monitor.signals, SIGHUP); /* systemd ends a login session with both */
    sigprocmask(SIG_BLOCK, &monitor.signals, NULL);
    monitor.signal_fd = signalfd(-1, &monitor.signals, SFD_CLOEXEC | SFD_NONBLOCK);
    int result = monitor.signal_fd < 0 ? fail_errno(&err, "cannot wait for signals") : begin(argv[2], &err);
    write_all(MONITOR_REPORT_FD, &err, result < 0 ? sizeof(err) : 1);
    if (result < 0)
        return EXIT_FAILURE;
    close(MONITOR_REPORT_FD);

    permit_apps(monitor.site.settings);
    reserve_for_changes(&monitor.site);
    monitor.backoff = timer_new(on_backoff_over, NULL);
    monitor.signal_watch = watch_readable(monitor.signal_fd, on_signal, NULL);
    monitor.permits_watch = watch_readable(MONITOR_PERMITS_FD, on_permits, NULL);
    while (!guest_was_erased())
        loop_turn();
    leave(EXIT_SUCCESS);
}
