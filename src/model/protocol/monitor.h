/*
 * What a keeper gets from its monitor, and all that it may ask of it. The monitor trusts no request. Those
 * marked PERMIT need a client's word as well (see host/sandbox/permit.h), and those marked FD are answered
 * with a descriptor.
 *
 *   Request           Members           Answer
 *   store             monitor_store
 *   change            monitor_change    PERMIT. First the keeper is told the new `config`
 *   lend_chromium     monitor_program   monitor_mount. PERMIT if `program` is given
 *   lend_code_server  monitor_program   monitor_mount. PERMIT
 *   open_profile      monitor_name      monitor_mount. PERMIT. These two are served in order
 *   close_profile
 *   artifact_create   monitor_artifact  FD of a new, empty file. ERR_ALREADY_EXISTS if the name is taken
 *   artifact_rename   monitor_artifact  It fails likewise
 *   artifact_remove   monitor_artifact
 *   downloads_room                      monitor_room
 *   journal           monitor_journal   FD of the network log, to append to
 *   resolver                            FD: a SEQPACKET socket to a new hutch-resolver
 *   secrets                             secrets_view, once the secrets proxy has any change
 *   bridge            monitor_name      As a guest's `exec`, with lanes
 *   reach             monitor_reach     monitor_fate. For a remote guest
 *   attach                              FD of the stream to a remote guest, and its place's `isolation`
 *   end               monitor_end       All the sandbox's processes are gone
 */
#pragma once

#include "lib/base/record.h"

#include <fcntl.h>

/* The first three have the same numbers in a monitor, which gets them from the command that starts it. */
enum {
    MONITOR_LISTEN_FD = 3,
    MONITOR_LOCK_FD,
    MONITOR_LEASE_FD,   /* open if the sandbox ends when its creator closes the other end */
    KEEPER_JOURNAL_FD,  /* the network log */
    KEEPER_STARTUP_FD,  /* a file that holds a keeper_startup */
    KEEPER_CALLS_FD,    /* the stream for these requests */
    KEEPER_HANDOVER_FD, /* on which descriptors come, each ahead of its answer */
    KEEPER_SECRETS_FD,  /* on which connections go to the secrets proxy */
    KEEPER_GATEWAY_FD,
    KEEPER_VNC_FD,
    KEEPER_GUEST_FD, /* the stream to a guest whose link is direct, unless there is a `failure` */
    KEEPER_FD_END
};

enum {
    CLIENT_JSON_MAX = 96 << 20,
    MONITOR_JSON_MAX = 32 << 20,
    TOKEN_SECRET_LENGTH = 64,
    KEEPER_EXIT_AGAIN = 75 /* the exit status with which a keeper asks for a successor */
};

enum lock_role {
    ROLE_MONITOR = 1,
    ROLE_KEEPER
};

/* Each locks a byte of its own, which lets the kernel tell its pid (see host/sandbox/keeper_lock.h). */
static inline void lock_sign(enum lock_role role)
{
    fcntl(MONITOR_LOCK_FD, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = role, .l_len = 1});
}

#define DOWNLOADS_FOLDER "downloads"                    /* among the artifacts */
#define ARRIVING_DOWNLOAD DOWNLOADS_FOLDER "/.arriving" /* the one artifact that may be hidden */
#define RULE_NOT_STORED "the change is in force, but is not stored yet and would not outlast a restart"

/* The files in the sandbox's folder that the monitor keeps for the keeper. Their content is the keeper's. */
#define STORED_RUNTIME "runtime.json"
#define STORED_LEASE "lease.json"
#define STORED_DOWNLOADS "downloads.json"
#define STORED_KITS_PROGRESS "kits/progress.json"
#define STORED_CAS_MARK "cas-added"

/* `stored` has those that exist, by name. With `failure`, the sandbox cannot run. */
RECORD(keeper_startup, (TEXT, name, .required = true), (BYTES, state_root, .required = true),
       (BYTES, artifacts, .required = true), (JSON, config), (JSON, stored), (JSON, secrets), (JSON, failure),
       (BYTES, token_secret, .required = true), (BOOL, respawned), (BOOL, leased));

/* Without `content`, the file is deleted. */
RECORD(monitor_store, (TEXT, file, .required = true), (JSON, content), (BOOL, durable));
/*
 * A client's request that changes sandbox.json: net_allow, net_deny, net_rm, net_set, claim, spare_claim,
 * release (which marks it as kept), or the start of a service (which it then was not only made for).
 */
RECORD(monitor_change, (TEXT, operation, .required = true), (JSON, arguments));
RECORD(monitor_name, (TEXT, name, .required = true));
/* Without `program`: the first Chromium on the host of that `engine`, of the first `places` to look in. */
RECORD(monitor_program, (BYTES, program), (TEXT, engine), (INTEGER, places));
/* `path` is the one inside, and absent if the host has no Chromium. */
RECORD(monitor_mount, (BYTES, path), (BOOL, is_shell));
/* Names are FILE or downloads/FILE, in the sandbox's artifacts folder. `to` is for a rename. */
RECORD(monitor_artifact, (BYTES, name, .required = true), (BYTES, to));
RECORD(monitor_room, (INTEGER, bytes), (TEXT, beyond, .otherwise_text = ""));
RECORD(monitor_journal, (BOOL, rotate));
/* `goal` is "check", which is brief; "attach"; "launch", unless a guest runs; or "replace" one that does. */
RECORD(monitor_reach, (TEXT, goal, .required = true));
RECORD(monitor_fate, (INTEGER, fate), (BOOL, launched), (JSON, why));
/* The monitor `removes` only a sandbox that was not made to stay (see model/lease.h). */
RECORD(monitor_end, (BOOL, removes));
