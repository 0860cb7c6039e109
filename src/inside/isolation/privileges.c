/*
 * Dropping privilege, in two stages. PID 1 shrinks the bounding set once, for all that it will start.
 * Each command then gives up what PID 1 kept.
 */
#include "inside/isolation/adoption.h"
#include "inside/isolation/ids.h"
#include "inside/isolation/isolation.h"
#include "lib/base/capabilities.h"
#include "lib/confine/filter.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Enough to manage the sandbox's files and processes, but not its mounts, its network or PID 1. */
#define ROOT_CAPABILITIES                                                                              \
    (CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) |                   \
     CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_KILL) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETUID) | \
     CAPABILITY(CAP_SETPCAP) | CAPABILITY(CAP_NET_BIND_SERVICE) | CAPABILITY(CAP_SYS_CHROOT))
#define INIT_CAPABILITIES (ROOT_CAPABILITIES | CAPABILITY(CAP_SYS_ADMIN))

static struct {
    bool many_ids;
    bool nested;
    bool adopted;
} sandbox;

int isolation_limit_init(bool setuid_works, struct error *err)
{
    /* Ambient capabilities survive exec whatever the bounding set, but must be raised before it shrinks. */
    if (capabilities_set(INIT_CAPABILITIES, INIT_CAPABILITIES, err) < 0)
        return -1;
    for (unsigned long capability = 0; capability < 64; capability++)
        if ((INIT_CAPABILITIES & CAPABILITY(capability)) &&
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0UL, 0UL) < 0)
            return fail_errno(err, "cannot keep a capability");
    if (!setuid_works && prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
        return fail_errno(err, "cannot set no_new_privs");
    return capabilities_bound(ROOT_CAPABILITIES, err);
}

int isolation_resume(bool many_ids, bool nested, struct error *err)
{
    sandbox.many_ids = many_ids;
    sandbox.nested = nested;
    return prctl(PR_SET_DUMPABLE, 0UL) < 0 ? fail_errno(err, "cannot shield the guest") : 0;
}

static int become_real_root(struct error *err)
{
    if (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
        return fail_errno(err, "cannot become root");
    return 0;
}

/*
 * Only a dumpable process can write its own id map, and the workload can trace a dumpable process. So all
 * else is given up first.
 */
static int become_mapped_root(struct error *err)
{
    if (capabilities_bound(ROOT_CAPABILITIES, err) < 0 || capabilities_set(INIT_CAPABILITIES, 0, err) < 0 ||
        filter_load(FILTER_FAKE_IDS, err) < 0)
        return -1;
    if (prctl(PR_SET_DUMPABLE, 1UL) < 0)
        return fail_errno(err, "cannot become root");
    return ids_map_self(0, AGENT_ID, AGENT_ID, err);
}

void isolation_adopt(void)
{
    sandbox.adopted = true;
}

int isolation_confine(const struct confinement *confinement, struct error *err)
{
    if (sandbox.adopted)
        return confinement->demoted ? adoption_demote(err) : 0;
    bool mapped_root = confinement->as_root && !sandbox.many_ids;
    if (mapped_root && unshare(CLONE_NEWUSER) < 0)
        return fail_errno(err, "cannot create the user namespace in which to be root");
    if (!sandbox.nested && !confinement->nested && filter_load(FILTER_NO_NESTING, err) < 0)
        return -1;
    if (!confinement->as_root)
        return capabilities_set(0, 0, err);
    if ((mapped_root ? become_mapped_root(err) : become_real_root(err)) < 0)
        return -1;
    return capabilities_set(ROOT_CAPABILITIES, 0, err);
}
