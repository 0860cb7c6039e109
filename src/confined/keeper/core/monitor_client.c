#include "confined/keeper/core/monitor_client.h"

#include "host/placement/remote.h"
#include "host/sandbox/store.h"
#include "model/operations/operations.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PROBE_MS = 4000,
    PATIENCE_MS = 10 * 60 * 1000, /* errands have shorter deadlines of their own */
};

enum errand {
    ERRAND_LEND,
    ERRAND_OPEN_PROFILE,
    ERRAND_CLOSE_PROFILE,
    ERRAND_MOVE_ARTIFACT,
    ERRAND_PROBE,
    ERRAND_STOP,
    ERRAND_DISCARD,
};

struct request {
    int errand;
    char subject[PATH_MAX], target[PATH_MAX];
};

struct answer {
    int result; /* -1 with `err`; for a probe, the fate */
    struct error err;
    char path[PATH_MAX];
};

static int monitor_fd = -1;

static int copy_path(char out[PATH_MAX], const char *path, struct error *err)
{
    if (snprintf(out, PATH_MAX, "%s", path) < PATH_MAX)
        return 0;
    return fail(err, ERR_TOO_LARGE, "the path %.100s... is too long", path);
}

static int take_profile(const struct placement *placement, const struct site *site, const char *id,
                        struct answer *answer)
{
    AUTO_FREE char *path = NULL;
    if (check_name(id, &answer->err) < 0 || placement->open_profile(site, id, &path, &answer->err) < 0)
        return -1;
    return copy_path(answer->path, path, &answer->err);
}

static int discard(const struct placement *placement, const struct site *site, struct error *err)
{
    json_object_set_new(site->config, "throwaway", json_true()); /* a placement then takes the shortest way */
    if (placement->kill(site, err) < 0)
        return -1;
    /* newuidmap serves only a dumpable process, and the tokens in our memory now open nothing. */
    prctl(PR_SET_DUMPABLE, 1UL);
    return site_erase(site, false, err);
}

static int perform(const struct site *site, const struct request *request, struct answer *answer)
{
    struct error *err = &answer->err;
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    switch (request->errand) {
    case ERRAND_LEND:
        if (placement->lend_folder)
            return placement->lend_folder(site, request->subject, request->target, err);
        break;
    case ERRAND_OPEN_PROFILE:
        return take_profile(placement, site, request->subject, answer);
    case ERRAND_CLOSE_PROFILE:
        return placement->close_profile(site, err);
    case ERRAND_MOVE_ARTIFACT:
        return artifact_move_in(site, request->subject, request->target, err);
    case ERRAND_PROBE:
        if (placement->transport)
            return (int)remote_probe(site, PROBE_MS, err);
        break;
    case ERRAND_STOP:
        json_object_del(site->config, "throwaway"); /* a spare that was claimed since we read it */
        return placement->kill(site, err);
    case ERRAND_DISCARD:
        if (json_get_bool(site->config, "throwaway") || json_get_bool(site->config, "keep_work") ||
            json_object_get(site->config, "lease_ms"))
            return discard(placement, site, err);
        break;
    }
    return fail(err, ERR_DENIED, "the monitor of sandbox \"%s\" does not do that", site->name);
}

bool monitor_serve(int fd, const struct site *site)
{
    struct request request;
    if (recv(fd, &request, sizeof(request), MSG_DONTWAIT) != sizeof(request))
        return false;
    request.subject[PATH_MAX - 1] = request.target[PATH_MAX - 1] = '\0';
    struct answer answer = {0};
    answer.result = perform(site, &request, &answer);
    return send(fd, &answer, sizeof(answer), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

void monitor_connect(int fd)
{
    monitor_fd = fd;
}

/* If the monitor was killed, we do as much as our own rights allow. The next `ls` or `rm` clears the rest. */
static int ask(const struct site *site, const struct request *request, struct answer *answer,
               struct error *err)
{
    if (send(monitor_fd, request, sizeof(*request), MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){monitor_fd, POLLIN}, 1, PATIENCE_MS)) <= 0 ||
        recv(monitor_fd, answer, sizeof(*answer), MSG_DONTWAIT) != sizeof(*answer)) {
        close_fd(&monitor_fd);
        *answer = (struct answer){0};
        answer->result = perform(site, request, answer);
        error_prefix(&answer->err, "the keeper has lost its monitor");
        error_hint(&answer->err, "hutch stop %s, and start it again", site->name);
    }
    if (answer->result != 0)
        *err = answer->err;
    return answer->result;
}

static int ask_with_paths(const struct site *site, enum errand errand, const char *subject,
                          const char *target, struct error *err)
{
    struct request request = {errand};
    if (copy_path(request.subject, subject, err) < 0 || copy_path(request.target, target, err) < 0)
        return -1;
    return ask(site, &request, &(struct answer){0}, err);
}

static int lend_folder(const struct site *site, const char *path, const char *target, struct error *err)
{
    return ask_with_paths(site, ERRAND_LEND, path, target, err);
}

int monitor_move_artifact(const struct site *site, const char *draft, const char *name, struct error *err)
{
    return ask_with_paths(site, ERRAND_MOVE_ARTIFACT, draft, name, err);
}

static int open_profile(const struct site *site, const char *id, char **path, struct error *err)
{
    struct request request = {ERRAND_OPEN_PROFILE};
    struct answer answer;
    if (copy_path(request.subject, id, err) < 0 || ask(site, &request, &answer, err) < 0)
        return -1;
    *path = xstrdup(answer.path);
    return 0;
}

static int close_profile(const struct site *site, struct error *err)
{
    return ask(site, &(struct request){ERRAND_CLOSE_PROFILE}, &(struct answer){0}, err);
}

const struct placement *monitor_placement(const struct placement *placement)
{
    static struct placement stand_in;
    stand_in = *placement;
    stand_in.lend_folder = placement->lend_folder ? lend_folder : NULL;
    stand_in.open_profile = open_profile;
    stand_in.close_profile = close_profile;
    stand_in.kill = stand_in.remove = NULL;
    return &stand_in;
}

enum fate monitor_probe(const struct site *site, struct error *why)
{
    int fate = ask(site, &(struct request){ERRAND_PROBE}, &(struct answer){0}, why);
    return fate < 0 ? FATE_UNREACHABLE : (enum fate)fate;
}

int monitor_end(const struct site *site, bool removes, struct error *err)
{
    remote_hang_up(); /* that command is our child */
    return ask(site, &(struct request){removes ? ERRAND_DISCARD : ERRAND_STOP}, &(struct answer){0}, err);
}
