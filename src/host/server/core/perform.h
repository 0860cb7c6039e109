/*
 * Carrying out operations without blocking. What a keeper serves goes straight to it. The rest takes locks
 * and waits, so a `hutch` of its own does it, which finishes whatever becomes of the caller or of us.
 */
#pragma once

#include "host/sandbox/client.h"
#include "model/operations/operations.h"

struct task;

/*
 * For a caller: validates the arguments, which are borrowed and may be changed, and applies the policy and
 * the cap on sandboxes. `done` comes from the loop, with what `hutch --json` prints. NULL means `err`.
 */
struct task *perform(const char *name, json_t *arguments, channel_done_fn *done, void *context,
                     struct error *err);
/* For the server's own ends: no policy applies. `done` may be NULL. */
struct task *perform_own(const char *name, json_t *arguments, channel_done_fn *done, void *context,
                         struct error *err);
/* No `done` follows. A call to a keeper is cancelled; a `hutch` goes on. Accepts NULL. */
void perform_cancel(struct task *task);
/* Tasks under way, cancelled ones included. */
size_t perform_count(void);

/* A connection to the keeper of a sandbox that callers may use, for streams. */
struct mux *perform_connect(const char *name, struct error *err);
