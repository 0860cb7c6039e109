/* The operations on the sandbox as a whole, and what their files offer the rest of the keeper. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* status.c: `status` asks the guest, and so shows when that has gone silent. */
keeper_handler handle_status;
/* What the keeper knows without asking. */
json_t *keeper_describe(struct keeper *keeper);

/* pause.c: the guest does the pausing, and runtime.json remembers it for a later keeper. */
keeper_handler handle_pause, handle_resume;
/* Takes up how an earlier keeper left it: paused by `method`, or running if that is NULL. */
void pause_note(struct keeper *keeper, const char *method);
/*
 * Takes what the guest's greeting says. True if it is paused: nothing in it could answer, so its
 * services and CAs are then taken up only when it is resumed.
 */
bool pause_adopt(struct keeper *keeper, const char *paused_by);
/* Lets a paused sandbox run, so that its programs can save their work as it stops. */
void pause_lift(struct keeper *keeper);

/* stop.c: ends services, the guest, then this process, once the life cycle says so. More calls do nothing. */
void stop_begin(struct keeper *keeper);
/* Answers at the end, with what was cut short as `ended`, and why not all was saved as `unsaved`. */
keeper_handler handle_stop;

/*
 * leftovers.c asks the guest whether anybody has left anything in the sandbox.
 * `left` is a list of texts, which is empty only if the sandbox is known to be untouched. With `rescue`, what
 * a stop would lose first moves into the home, and `lost` says why if it could not. Both are borrowed.
 */
typedef void leftovers_fn(void *context, json_t *left, const char *lost);
void leftovers_find(struct keeper *keeper, bool rescue, leftovers_fn *done, void *context);
/* Appends a line for each of the first few names in a list, which may be a guest's. */
void leftovers_add_names(json_t *lines, const char *before, const json_t *names, const char *after);
/* After `browser stop` or a failed first start: stops it if it is untouched, and else marks it as kept. */
keeper_handler handle_release;
/* site_claim(), for a sandbox that runs. */
keeper_handler handle_claim;

/* spare.c: a spare waits in a server's pool. It lasts while the server holds it, and can be claimed once. */
/* Never answered. If the call ends while this is still a spare, so does the sandbox. */
keeper_handler handle_spare_hold;
/* Answers with the status of a sandbox that is as if it had just been made with these arguments. */
keeper_handler handle_spare_claim;

/* network.c: the operations of `hutch net`. */
keeper_handler handle_net_allow, handle_net_deny, handle_net_rm, handle_net_set, handle_net_log;

/* For monitor_connect(), with the keeper as `context`. */
void keeper_take_config(void *context, json_t *config);

/* secrets.c: joining the sandbox's secrets to its proxy, and keeping up with `hutch secret`. */
/* Fills keeper->grants, those of keeper->egress, with what the monitor handed over. */
int keeper_open_secrets(struct keeper *keeper, struct error *err);

/* Answers once the next command and the next request will see the change. */
keeper_handler handle_secrets_changed;
