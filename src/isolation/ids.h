/* User namespaces, and which of the host's ids they map. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

enum {
    AGENT_ID = 1000,
    RANGE_BASE = 0x70000000, /* above what useradd and systemd hand out */
    RANGE_SIZE = 65536
};

/* Whether the caller is the machine's real root, whose sandboxes get the range. Others get one id. */
bool ids_use_range(void);
/* In a new user namespace: makes `inside` stand for the ids that we had outside it. */
int ids_map_self(unsigned inside, uid_t outer_uid, gid_t outer_gid, struct error *err);
/* Gives the range to a child's new user namespace. */
int ids_map_range(pid_t child, struct error *err);
/* A user namespace for an idmapped mount that shows this owner as agent. Returns a descriptor. */
int ids_owner_namespace(uid_t uid, gid_t gid, struct error *err);

/* fork(), into the new namespaces that `flags` name. */
pid_t fork_into(unsigned long flags);
/* Writes a file of /proc in one call, as the kernel wants. */
int write_setting(const char *path, const char *value, struct error *err);
