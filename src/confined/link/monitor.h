/*
 * A keeper's way to its monitor, which does for it all that it has no right to do. model/protocol/monitor.h
 * lists the requests. Calls are made in order, never block, and are cancelled with channel_cancel().
 */
#pragma once

#include "lib/io/mux.h"
#include "model/protocol/monitor.h"

/* Takes what the monitor left open. `configured` gets each new sandbox.json, borrowed. */
int monitor_connect(void (*configured)(void *context, json_t *config), void *context, struct error *err);
const struct keeper_startup *monitor_startup(void);
/* False once the monitor was killed. All calls then fail. */
bool monitor_is_there(void);

/* As mux_call(), with a deadline beyond the monitor's own. Steals `members`. It and `done` may be NULL. */
struct channel *monitor_call(const char *op, json_t *members, channel_done_fn *done, void *context);
/* Within `done`: the descriptor that came with `result`, which the caller then owns. */
int monitor_take_fd(const json_t *result, struct error *err);

/* What was last stored as a STORED_ file, by this keeper or an earlier one, or NULL. Borrowed. */
json_t *monitor_recall(const char *file);
/* Steals `content`; NULL deletes the file. Without `done`, a failure is logged. */
struct channel *monitor_store(const char *file, json_t *content, bool durable, channel_done_fn *done,
                              void *context);
