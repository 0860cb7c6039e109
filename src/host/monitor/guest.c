/* Reaching a remote guest, and ending any. */
#include "host/monitor/children.h"
#include "host/monitor/handlers.h"
#include "host/placement/remote.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"

#include <sys/prctl.h>

enum {
    PROBE_MS = 20000,
    CHECK_MS = 4000, /* callers wait for it, to learn why their calls ended */
};

static struct child *carrier; /* the command behind the stream */

static bool is_erased;

bool guest_was_erased(void)
{
    return is_erased;
}

static int check_remote(const struct site *site, struct error *err)
{
    return site_provides(site, PROVIDES_DIRECT_LINK)
               ? fail(err, ERR_DENIED, "sandbox \"%s\" is not remote", site->name)
               : 0;
}

int serve_reach(struct request *request, struct error *err)
{
    const struct site *site = request->site;
    const char *goal = request->reach.goal;
    struct monitor_fate answer = {.fate = FATE_STOPPED};
    if (check_remote(site, err) < 0)
        return -1;
    fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" has stopped", site->name);
    if (streq(goal, "check"))
        answer.fate = remote_probe(site, CHECK_MS, err);
    else if (!streq(goal, "replace") && site_placement(site, err)->is_running(site))
        answer.fate = remote_probe(site, PROBE_MS, err);
    answer.launched = answer.fate == FATE_STOPPED && (streq(goal, "launch") || streq(goal, "replace")) &&
                      remote_launch(site, err) == 0;
    AUTO_JSON json_t *why = answer.why = error_to_json(err);
    request->result = record_write(&monitor_fate_record, &answer);
    return 0;
}

static void on_carrier_exit(void *context, int status)
{
    carrier = NULL;
}

void guest_hang_up(void)
{
    child_end(TAKE(carrier), 0);
}

int serve_attach(struct request *request, struct error *err)
{
    pid_t pid = -1;
    guest_hang_up();
    int fd = check_remote(request->site, err) ?: remote_connect(request->site, &pid, err);
    if (fd < 0)
        return -1;
    carrier = child_watch(pid, on_carrier_exit, NULL);
    request->result = json_pack("{so*}", "isolation", remote_isolation(request->site));
    return fd;
}

/* A placement takes the shortest way with a throwaway sandbox, which for some is to delete it. */
static void count_as_throwaway(const struct site *site, bool throwaway)
{
    struct config changed = *site->settings;
    changed.throwaway = throwaway;
    if (throwaway != site->settings->throwaway)
        site_amend(site, &changed);
}

int serve_end(struct request *request, struct error *err)
{
    const struct site *site = request->site;
    const struct config *config = site->settings;
    bool was_throwaway = config->throwaway;
    bool removes = request->end.removes && (was_throwaway || config->keep_work || config->lease_ms);
    count_as_throwaway(site, removes);
    int result = site_placement(site, err)->kill(site, err);
    count_as_throwaway(site, was_throwaway);
    if (result < 0 || !request->end.removes)
        return result;
    if (!removes)
        return fail(err, ERR_DENIED, "sandbox \"%s\" was made to stay", site->name);
    prctl(PR_SET_DUMPABLE, 1UL); /* newuidmap serves no other process */
    is_erased = true;
    return site_erase(site, false, err);
}
