/* One sandbox's keeper: what its parts share. There is one in each keeper process. */
#pragma once

#include "confined/keeper/core/lifecycle.h"
#include "confined/link/link.h"
#include "confined/link/monitor.h"
#include "model/options/config.h"
#include "model/runtime.h"

struct keeper {
    struct guest_link guest; /* guest.site has the sandbox's name, folder and configuration */
    struct lifecycle life;
    struct runtime saved; /* see keeper_save() */
    size_t saves_due;     /* that the monitor has yet to confirm */
    json_t *isolation;    /* as the guest reported it; NULL before its first answer */
    struct mux *self;     /* see keeper_submit() */
    uint64_t uses;        /* calls that may have changed something inside, but for its starter's */
    bool has_stopped;     /* only its clients are left */
    bool finished;
    bool let_go;  /* it stops because its lease has ended, or its creator has gone */
    bool cut_off; /* from a remote guest: it changes nothing more, and a successor is about to take over */

    struct egress *egress;
    struct grants *grants;
    struct gateway *gateway;
    struct toolset *computer;
};

/* Serves one row of the operation table. `arguments` are valid and borrowed. */
typedef void keeper_handler(struct keeper *keeper, struct channel *client, json_t *arguments);

/* The keeper's whole life, once it is confined. It exits with 0 once the sandbox has stopped. */
_Noreturn void keeper_run(struct keeper *keeper);

/* state.c. The first three only record their event: the stop begins from the loop. */

/* Stops the sandbox in order. Only a throwaway one loses its files. */
void keeper_stop(struct keeper *keeper);
/* The same, with the reason for callers unless NULL. If it `lets_go`, one with no work to keep is removed. */
void keeper_stop_for(struct keeper *keeper, const struct error *why, bool lets_go);
/* Stops because the sandbox cannot run. */
void keeper_fail(struct keeper *keeper, const struct error *why);
bool keeper_is_stopping(const struct keeper *keeper);
/* True, with the reason, while the sandbox takes no work. */
bool keeper_refusal(const struct keeper *keeper, struct error *why);
/* How the sandbox is paused, or NULL. */
const char *keeper_paused_by(const struct keeper *keeper);
/* Writes `saved` to runtime.json. A failure is logged. */
void keeper_save(struct keeper *keeper);
/* Fills `saved` from `stored`, which is NULL for a new guest. */
void keeper_take_runtime(struct keeper *keeper, const json_t *stored);
/* As mux_call(), for an operation that the keeper asks of itself. It waits its turn as a client's does. */
struct channel *keeper_submit(struct keeper *keeper, json_t *request, int64_t milliseconds,
                              channel_done_fn *done, void *context);
/* Counts the --ttl, from now unless `saved` has its end. A keeper's crash does not extend it. */
void keeper_start_expiry(struct keeper *keeper);
void keeper_restart_expiry(struct keeper *keeper);

/* environment.c: which variables the guest's programs get. */
json_t *keeper_hello_request(const struct keeper *keeper);
void keeper_update_environment(struct keeper *keeper);

/* guest.c: greets the guest, which the monitor may first have to reach. */
void keeper_connect_guest(struct keeper *keeper);
