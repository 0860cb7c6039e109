/* What the monitor does for each request of model/protocol/monitor.h. The members are of their types, and
 * hostile. */
#pragma once

#include "host/placement/placement.h"
#include "host/sandbox/bridges.h"
#include "lib/io/mux.h"
#include "model/options/config.h"
#include "model/protocol/monitor.h"

struct request {
    const struct site *site;
    struct mux *keeper;
    struct channel *channel;
    json_t *result; /* that the handler may set */
    union {
        struct monitor_store store;
        struct monitor_change change;
        struct monitor_name named;
        struct monitor_program program;
        struct monitor_artifact artifact;
        struct monitor_journal journal;
        struct monitor_reach reach;
        struct monitor_end end;
    };
};

/* Returns -1, 0 or a descriptor, as its row in requests.c says. */
typedef int request_fn(struct request *request, struct error *err);

/* files.c */
request_fn serve_store, serve_journal, serve_artifact_create, serve_artifact_rename, serve_artifact_remove,
    serve_downloads_room;
/* What `store` has, by name, for a new keeper. It is the latest even if the disk was full. Borrowed. */
json_t *stored_files(const struct site *site);
int journal_open(const struct site *site, struct error *err);

/* changes.c */
request_fn serve_change;
/* Sets aside room on the disk, so that a deny rule can be stored when it is full. */
void reserve_for_changes(const struct site *site);

/* lending.c */
request_fn serve_lend_chromium, serve_lend_code_server, serve_open_profile, serve_close_profile;

/* guest.c */
request_fn serve_reach, serve_attach, serve_end;
void guest_hang_up(void);
/* From then on the sandbox's name may be another's, so nothing more is done in that name. */
bool guest_was_erased(void);

/* bridge.c */
request_fn serve_bridge;

/*
 * credentials.c: bridges that print AWS credentials. Their commands are slow to start and take no input, so
 * callers share one run, and its answer is kept in memory for a short while. Unless it fails, it answers the
 * channel, now or later. It empties `bridge` if it keeps that.
 */
int credentials_serve(struct bridge *bridge, struct channel *channel, struct error *err);

/* requests.c */
/* Takes over our ends of a keeper's two sockets. Calls `hung_up` once all that it sent has been served. */
void requests_serve(const struct site *site, int calls_fd, int handover_fd, loop_fn *hung_up);
/* For a keeper that has exited: nothing more can be sent, even by a process that it gave its socket to. */
void requests_drain(void);
