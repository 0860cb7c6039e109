/* What E2B's requests may hold, so that nothing in one is passed over. No I/O. */
#pragma once

#include "lib/base/record.h"

// clang-format off
#define AN_OBJECT .json_types = 1 << JSON_OBJECT
#define A_LIST .json_types = 1 << JSON_ARRAY
#define A_BOOL .json_types = 1 << JSON_TRUE | 1 << JSON_FALSE /* where absent is neither */
#define ONE_OF_TWO 1 /* as the `otherwise` of an OBJECT, which has no other use for it: Protobuf's oneof */
#define E2B_PROCESS (OBJECT(e2b_selector), process, .otherwise = ONE_OF_TWO)
#define E2B_TIMEOUT (INTEGER, timeout, .otherwise = 300)       /* seconds */
#define E2B_MEMORY (BOOL, memory, .otherwise = true)
#define E2B_EGRESS (STRV, allowOut), (STRV, denyOut), (JSON, egressProxy, AN_OBJECT), (JSON, rules, AN_OBJECT)

/* The control plane. Clients send `autoPauseMemory`, which needs autoPause, and `secure`, which always holds. */
RECORD(e2b_network, E2B_EGRESS, (BOOL, allowPublicTraffic, .otherwise = true), (TEXT, maskRequestHost),
       (JSON, httpsPorts, A_LIST));
RECORD(e2b_auto_resume, (BOOL, enabled), (TEXT, policy, .otherwise_text = "off"));
RECORD(e2b_new_sandbox, (TEXT, templateID), E2B_TIMEOUT, (JSON, metadata, AN_OBJECT), (JSON, envVars, AN_OBJECT),
       (BOOL, allow_internet_access, .otherwise = true), (OBJECT(e2b_network), network), (BOOL, autoPause),
       (BOOL, autoPauseMemory), (OBJECT(e2b_auto_resume), autoResume), (BOOL, secure), (JSON, mcp, AN_OBJECT),
       (JSON, iam, AN_OBJECT), (JSON, volumeMounts, A_LIST));
RECORD(e2b_new_network, E2B_EGRESS, (JSON, allow_internet_access, A_BOOL));
RECORD(e2b_connect, E2B_TIMEOUT, E2B_MEMORY);
RECORD(e2b_resume, E2B_TIMEOUT, E2B_MEMORY, (BOOL, autoPause));
RECORD(e2b_timeout, E2B_TIMEOUT);
RECORD(e2b_pause, E2B_MEMORY);
RECORD(e2b_fork, E2B_TIMEOUT, (INTEGER, count, .otherwise = 1));
RECORD(e2b_snapshot, (TEXT, name));

/* Commands. SDKs from before `stdin` existed expect it to be open. Protobuf gives an enum by name or number. */
RECORD(e2b_program, (TEXT, cmd, .otherwise_text = ""), (JSON, args, A_LIST), (JSON, envs, AN_OBJECT), (BYTES, cwd));
RECORD(e2b_size, (INTEGER, cols), (INTEGER, rows));
RECORD(e2b_pty, (OBJECT(e2b_size), size));
RECORD(e2b_start, (OBJECT(e2b_program), process), (OPTIONAL(e2b_pty), pty), (TEXT, tag),
       (BOOL, keeps_input, .key = "stdin", .otherwise = true));
RECORD(e2b_selector, (INTEGER, pid, .otherwise = -1, .omit_default = true), (TEXT, tag));
RECORD(e2b_selection, E2B_PROCESS);
RECORD(e2b_update, E2B_PROCESS, (OPTIONAL(e2b_pty), pty));
RECORD(e2b_bytes, (TEXT, pipe, .key = "stdin"), (TEXT, pty));
RECORD(e2b_input, E2B_PROCESS, (OBJECT(e2b_bytes), input, .otherwise = ONE_OF_TWO));
RECORD(e2b_signal, E2B_PROCESS, (JSON, signal));

/* Files. A watch never refuses a network mount, so allowNetworkMounts always holds. */
RECORD(e2b_entry, (BYTES, path));
RECORD(e2b_move, (BYTES, source), (BYTES, destination));
RECORD(e2b_folder, (BYTES, path), (INTEGER, depth, .otherwise = 1));
RECORD(e2b_watch, (BYTES, path), (BOOL, recursive), (BOOL, includeEntry), (BOOL, allowNetworkMounts));
RECORD(e2b_watcher, (TEXT, watcherId, .otherwise_text = ""));

/* Queries. */
RECORD(e2b_listing, (BYTES, metadata), (STRV, state), (BYTES, template), (BYTES, startedAfter), (BYTES, order),
       (BYTES, limit), (BYTES, nextToken));
RECORD(e2b_period, (BYTES, start), (BYTES, end));
RECORD(e2b_transfer, (BYTES, path), (BYTES, username), (BYTES, signature), (BYTES, signature_expiration));
// clang-format on

/* Refuses unknown members and values of the wrong type, and drops nulls. `shape` may be NULL, for none. */
int e2b_check_fields(json_t *object, const struct record *shape, struct error *err);
/* A query as an object, or NULL. It refuses unknown parameters, and repeated ones but for a list. */
json_t *e2b_read_query(const char *target, const struct record *shape, struct error *err);
