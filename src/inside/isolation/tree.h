/* Trees: detached copies of a host's file or folder, with the mounts below it, held by a descriptor. */
#pragma once

#include "lib/base/error.h"

enum {
    TREE_WRITABLE = 1 << 0,
    TREE_AS_AGENT = 1 << 1, /* for real root: show the source's owner as agent */
    TREE_NO_LINKS = 1 << 2, /* the path was resolved earlier, so a link in it now is refused */
};

/* Needs CAP_SYS_ADMIN over the current mount namespace. Returns a descriptor. */
int tree_clone(const char *source, unsigned flags, struct error *err);
/* The same from any process of the host, which may be left in new namespaces. */
int tree_clone_from_host(const char *source, bool writable, struct error *err);

/*
 * Mounts a tree at an absolute path of the sandbox, creating the mount point. It follows no link, as the
 * workload may have placed any.
 */
int tree_graft(int tree_fd, const char *target, struct error *err);
