/* `try_nesting`: whether a service can do what Chromium's sandbox does, in the order that it does it. */
#include "inside/guest/files/worker.h"
#include "inside/guest/process/program.h"
#include "inside/guest/requests.h"
#include "inside/isolation/ids.h"
#include "lib/base/capabilities.h"
#include "model/protocol/inside.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

static int nest(struct error *err)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (user == 0)
        return fail(err, ERR_DENIED, "services run as root");
    prctl(PR_SET_DUMPABLE, 1); /* as a program is, or it could not write its id map */
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot create namespaces");
    if (ids_map_self(user, user, group, err) < 0 || capabilities_set(0, 0, err) < 0)
        return -1;
    if (unshare(CLONE_NEWUSER) < 0)
        return fail_errno(err, "cannot create a second user namespace");
    return chroot("/proc/self/fdinfo") < 0 ? fail_errno(err, "cannot change the root") : 0;
}

int try_nesting_request(struct channel *channel, json_t *request, struct error *err)
{
    struct confinement service;
    program_find_user(SERVICE_USER, &service, err);
    service.nested = true;
    pid_t pid = worker_fork(channel, &service, err);
    if (pid != 0)
        return pid < 0 ? -1 : 0;
    json_t *result = nest(err) < 0 ? json_pack("{s:o}", "obstacle", json_text(err->message)) : NULL;
    /* A passing shortage is no reason to do without a sandbox. */
    worker_exit(result && (err->errnum == ENOMEM || err->errnum == EAGAIN) ? -1 : 0, &result, err);
}
