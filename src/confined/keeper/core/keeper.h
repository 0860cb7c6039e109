/* One sandbox's keeper: what its parts share. There is one in each keeper process. */
#pragma once

#include "confined/link/link.h"
#include "host/sandbox/monitor_start.h"

enum {
    KEEPER_SECRET_SIZE = 32
};

struct keeper {
    struct guest_link guest; /* guest.site has the sandbox's name, folder and configuration */
    json_t *runtime;         /* what a respawned keeper must know; see keeper_save() */
    json_t *isolation;       /* as the guest reported it; NULL before its first answer */
    uint64_t uses;           /* calls that may have changed something inside, but for its starter's */
    bool stopping, finished;
    bool let_go;  /* it stops because its lease has ended, or its creator has gone */
    bool cut_off; /* from a remote guest: it changes nothing more, and a successor is about to take over */
    bool failed;  /* the sandbox could not be built, or is lost: every request gets `failure` */
    struct error failure;

    /* These belong to the monitor, so they survive a crash of the keeper and change after a stop. */
    uint8_t secret[KEEPER_SECRET_SIZE]; /* every token is derived from it; never stored */
    int gateway_fd, vnc_fd;             /* listening on 127.0.0.1 */
    int guest_fd;                       /* for the first keeper, the stream of a new local guest; or -1 */
    bool leased;                        /* a client holds the other end of MONITOR_LEASE_FD */
    bool respawned;                     /* an earlier keeper of this monitor died */

    struct egress *egress;
    struct grants *grants;
    struct gateway *gateway;
    struct toolset *computer;
};

/* The keeper's whole life, in a child of the monitor. It exits with 0 once the sandbox has stopped. */
_Noreturn void keeper_run(struct keeper *keeper, const char *name);
/* Stops because the sandbox cannot run, and gives callers the reason meanwhile. */
void keeper_fail(struct keeper *keeper, const struct error *why);
/* Counts the --ttl from now. */
void keeper_restart_expiry(struct keeper *keeper);

/* True, with the reason, once the sandbox takes no more work. */
bool keeper_refusal(const struct keeper *keeper, struct error *why);

/* Writes `runtime` to runtime.json, which lasts as long as the guest. A failure is logged. */
void keeper_save(struct keeper *keeper);
/* For a guest that is new: drops what was recorded of the one before. */
void keeper_forget_runtime(struct keeper *keeper);
/* The object that `status` prints. */
json_t *keeper_describe(struct keeper *keeper);

/* Serves one operation of model/operations/operations.c. `arguments` are valid and borrowed. See dispatch.c.
 */
typedef void keeper_handler(struct keeper *keeper, struct channel *client, json_t *arguments);

/* dispatch.c: takes clients on the monitor's socket. Their requests wait until keeper_release_clients(). */
void keeper_serve_clients(struct keeper *keeper);
void keeper_release_clients(struct keeper *keeper);
/* Gives those that wait the reason why there is no guest. */
void keeper_refuse_clients(struct keeper *keeper);
/* Calls `fn` once all clients have their answers and have left, which is at once if there are none. */
void keeper_drain_clients(loop_fn *fn, void *context);

/* The guest's `exec` request for the arguments of ours, which are borrowed. */
json_t *keeper_exec_request(json_t *arguments);

/* guest.c: attaches to the running guest, or launches one. */
void keeper_connect_guest(struct keeper *keeper);
/* For a remote one that is known to be running. */
void keeper_attach(struct keeper *keeper);
/* Tells the guest again which variables its programs get. */
void keeper_update_environment(struct keeper *keeper);

/* forward.c: passes a call on to the guest with its lanes and messages. Steals `request`. */
void keeper_forward(struct keeper *keeper, struct channel *client, json_t *request);
