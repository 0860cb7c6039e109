/* User namespaces, and which of the host's ids they map. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    AGENT_ID = 1000,
    NOBODY_ID = 65534,
    RANGE_BASE = 0x70000000, /* above what useradd and systemd hand out */
    RANGE_SIZE = 65536
};

enum ids_kind {
    IDS_SINGLE,      /* agent is the caller, and there is nobody else */
    IDS_SUBORDINATE, /* agent is the caller, and the rest come from /etc/subuid and /etc/subgid */
    IDS_RANGE,       /* for the machine's real root: all come from RANGE_BASE on */
};

struct ids {
    enum ids_kind kind;
    uid_t first_uid; /* of the subordinate ones */
    gid_t first_gid;
};

/* Whether the caller is the machine's real root. */
bool ids_use_range(void);
/* `host` takes no subordinate ids, as mapping them means running two programs at every start. */
struct ids ids_for_host(void);
/* The most that the caller can have. If that is one id, `why_single` gets the cause and the remedy. */
struct ids ids_for_images(struct error *why_single);
/* "single", "range" or "subordinate-UID-GID". To be freed. */
char *ids_name(const struct ids *ids);
/* The other way. Refuses ids that are for another kind of caller. */
int ids_parse(const char *name, struct ids *ids, struct error *err);

/*
 * Calls `fn` in a child that may read, write and own the files of a sandbox with these ids, whatever their
 * modes, and waits for it. The child dies with us. Nothing comes back from it but its error.
 */
int ids_run(const struct ids *ids, int (*fn)(void *context, struct error *err), void *context,
            struct error *err);
/* For such a child: the owner to give a file, so that a sandbox sees `inside`; and the other way. */
unsigned ids_to_disk(const struct ids *ids, int64_t inside);
unsigned ids_from_disk(const struct ids *ids, unsigned owner);

/* Only shadow's two setuid programs can map subordinate ids. With none, or too few, `ids` stays as it is. */
int subordinate_find(struct ids *ids, struct error *err);
int subordinate_map(pid_t child, const struct ids *ids, struct error *err);

/* In a new user namespace: makes `inside` stand for the ids that we had outside it. */
int ids_map_self(unsigned inside, uid_t outer_uid, gid_t outer_gid, struct error *err);
/* Gives the ids to a child's new user namespace. */
int ids_map(pid_t child, const struct ids *ids, struct error *err);
/* A user namespace for an idmapped mount that shows this owner as agent. Returns a descriptor. */
int ids_owner_namespace(uid_t uid, gid_t gid, struct error *err);

/* fork(), into the new namespaces that `flags` name. */
pid_t fork_into(unsigned long flags);
/* Writes a file of /proc or of a cgroup in one call, as the kernel wants. */
int write_setting(const char *path, const char *value, struct error *err);
