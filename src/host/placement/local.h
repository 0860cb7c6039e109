/* The local placement, and what its files share. */
#pragma once

#include "host/placement/placement.h"

/* Its folder within the sandbox's, and what that holds beside `home` and `workspace`. */
#define LOCAL_FOLDER "local"
#define LOCAL_LOCK LOCAL_FOLDER "/guest.lock"
#define LOCAL_SOCKET LOCAL_FOLDER "/guest.sock"
#define LOCAL_LIVE_MOUNTS LOCAL_FOLDER "/loans.sock"

extern const struct placement local_placement;

int local_check(const struct site *site, struct error *err);
/* Refuses to show a path of the host, given without links, that would let the workload out. */
int local_check_source(const struct site *site, const char *source, struct error *err);

/*
 * Runs hutch-guest in a session of its own, as nobody's child, with no environment. `fds` become its
 * descriptors from 3 on, and it starts in the sandbox's local folder.
 */
int local_spawn(const struct site *site, const char *const *argv, const int *fds, int fd_count,
                struct error *err);

/* Spawns a guest as model/protocol/launch.h says, with `told` as its configuration. Returns its socket. */
int local_start(const struct site *site, const char *const *argv, const json_t *told, struct error *err);

/* Returns the listening socket on which a guest takes live mounts. */
int local_live_mounts_listen(const struct site *site, struct error *err);

struct live_mount {
    const char *source;
    const char *target;
    bool writable;
    int lock_fd;   /* for the guest to keep open as long as it has the folder, or -1 */
    bool in_place; /* the guest sees `source` already, so only the lock is passed on */
};

/* Mounts a folder of the host in the running sandbox. */
int local_lend(const struct site *site, const struct live_mount *mount, struct error *err);
/* Unmounts the one that came with a lock, if there is one, and has the guest drop the lock. */
int local_withdraw(const struct site *site, struct error *err);

/* Before a launch: records the mount points that the sandbox will create or share. */
int mount_points_claim(const struct site *site, struct error *err);
/* Once its processes have gone, however they went. One that is no longer empty stays. */
int mount_points_release(const struct site *site, struct error *err);
