/* An agent's use of one sandbox. The sandbox and its browser are started by the first call that needs them.
 */
#pragma once

#include "lib/io/mux.h"
#include "model/operations/operations.h"

struct session;
struct session_call;

/*
 * `options` are valid parameters of browser_start and sandbox_options, and stay borrowed. Without a "name",
 * the sandbox is a new one, tied to the session. Fails if no sandbox could be made with them.
 */
struct session *session_create(json_t *options, struct error *err);
/* Uses a sandbox that somebody else starts and removes, so no call on it blocks or turns the loop. */
typedef struct mux *session_connect_fn(const char *name, struct error *err);
struct session *session_attach(const char *name, json_t *options, session_connect_fn *connect);
/* The sandbox that it uses, or will. */
const char *session_name(const struct session *session);
bool session_is_tied(const struct session *session);
/* The names of the newest few sandboxes that were kept from such sessions. */
json_t *session_list_kept(void);
/* Its calls must be over. A tied sandbox is gone when this returns, or stopped and kept. */
void session_destroy(struct session *session);

/*
 * Calls a tool with valid, borrowed arguments. Calls reach the keeper in order, but those that need no
 * browser do not wait for one. Returns NULL, and never calls `done`, if the sandbox cannot be reached.
 */
struct session_call *session_call(struct session *session, const struct operation *tool, json_t *arguments,
                                  channel_done_fn *done, void *context, struct error *err);
void session_cancel(struct session_call *call);
