/*
 * What a keeper and its guest ask of each other, but for files (guest_files.h). docs/protocol.md has the
 * contracts. A keeper may attach to an older guest, so members are only ever added. Answers are hostile.
 */
#pragma once

#include "lib/base/record.h"

/* Adds `op` to the members, which it steals and returns. */
static inline json_t *guest_request(const char *op, json_t *members)
{
    json_object_set_new(members, "op", json_string(op));
    return members;
}

/* GUEST_REQUEST(dial, .port = 80). A number that is left out here is 0, whatever its `.otherwise`. */
#define GUEST_REQUEST(op, ...) guest_request(#op, RECORD_JSON(guest_##op, __VA_ARGS__))
#define IF_SET .omit_default = true

RECORD(guest_caps, (INTEGER, processes, IF_SET), (INTEGER, memory_folders, IF_SET),
       (INTEGER, system_v_memory, IF_SET), (INTEGER, oom_score_adj, IF_SET), (INTEGER, nice, IF_SET));
/* An adopted place has `user` and `service_user`, and any other has `caps`. */
RECORD(guest_isolation, (TEXT, ids, .otherwise_text = ""), (STRV, namespaces), (BOOL, seccomp),
       (BOOL, nested), (BOOL, direct), (TEXT, user), (TEXT, service_user), (STRV, notes),
       (OPTIONAL(guest_caps), caps));
/* The answer to `hello`, and with `services` alone to `resume`. That has a guest_service for each name. */
RECORD(guest_greeting, (JSON, isolation), (TEXT, paused_by), (JSON, services), (TEXT, machine),
       (BYTES, workspace), (BYTES, service_home));
RECORD(guest_ping, (INTEGER, end_ms, .otherwise = -1, IF_SET));
RECORD(guest_usage, (INTEGER, memory), (INTEGER, cpu_ms), (INTEGER, pids));

#define GUEST_PROGRAM_MEMBERS \
    (STRV, argv), (BOOL, shell, IF_SET), (JSON, env), (BYTES, cwd), (BYTES, user), (BOOL, nested, IF_SET)
RECORD(guest_program, GUEST_PROGRAM_MEMBERS);

/* A message to a running command. Its `rows` and `columns` are also the first size of a terminal. */
RECORD(guest_control, (INTEGER, signal, IF_SET), (INTEGER, rows, IF_SET), (INTEGER, columns, IF_SET));
RECORD(guest_exec, GUEST_PROGRAM_MEMBERS, (INTEGER, timeout_ms, IF_SET), (OPTIONAL(guest_control), tty),
       (BOOL, detach, IF_SET), (BOOL, announce, IF_SET));
/* The answer to `exec`, but for a detached command's, which is {"pid"}. */
RECORD(guest_exit, (INTEGER, exit_code, .otherwise = -1), (JSON, error), (INTEGER, signal, IF_SET),
       (BOOL, out_of_memory, IF_SET), (BOOL, timed_out, IF_SET));

RECORD(guest_check, (TEXT, output), (STRV, command), (TEXT, http), (BYTES, socket), (INTEGER, port, IF_SET),
       (BYTES, file), (BOOL, final, IF_SET));
/* .ready = GUEST_CHECKS({.port = 80}, {.file = "/tmp/up"}) */
#define GUEST_CHECKS(...)                                                                 \
    {                                                                                     \
        (struct guest_check[]){__VA_ARGS__}, COUNT(((struct guest_check[]){__VA_ARGS__})) \
    }
RECORD(guest_service_start, (TEXT, name, .otherwise_text = ""), (TEXT, label), GUEST_PROGRAM_MEMBERS,
       (LIST(guest_check), ready, IF_SET), (TEXT, restart, .otherwise_text = "never"),
       (INTEGER, timeout_ms, IF_SET), (BOOL, wrapped, IF_SET), (BOOL, background, IF_SET));
/* `service_changed` has it all, a greeting no `name` or `restarting`, and a start's answer only `captures`.
 */
RECORD(guest_service, (TEXT, name), (TEXT, status, .otherwise_text = ""), (BOOL, final, IF_SET),
       (TEXT, detail), (STRV, captures), (BOOL, restarting, IF_SET));
RECORD(guest_service_stop, (TEXT, name, .required = true), (INTEGER, wait_ms),
       (INTEGER, grace_ms, .otherwise = -1, IF_SET));
RECORD(guest_logs, (TEXT, service), (BOOL, follow, IF_SET));

RECORD(guest_dial, (INTEGER, port, IF_SET), (BYTES, path), (BYTES, user));
RECORD(guest_listen, (INTEGER, port), (TEXT, tag));
RECORD(guest_accept, (INTEGER, port), (TEXT, tag, .otherwise_text = ""), (TEXT, host));

RECORD(guest_leftovers, (INTEGER, made_ms), (INTEGER, set_up_ms), (INTEGER, now_ms), (STRV, mounts),
       (BOOL, rescue));
/* Its answer. The two lists are of names, for people to read. */
RECORD(guest_left, (JSON, programs), (JSON, files), (TEXT, lost));
