/*
 * How the local placement runs hutch-guest. With no argument it builds a sandbox, in a working directory
 * where it keeps `home` and `workspace`, or with an `image`, `upper` and `work`. As `hutch-guest clone PATH
 * ro|rw` it answers on GUEST_FD_STREAM with one packet: an `error`, or a descriptor for tree_graft().
 */
#pragma once

#include "lib/base/record.h"

#define GUEST_PROGRAM "libexec/hutch/hutch-guest"
/* Where the sandbox shows that program, read-only. */
#define GUEST_INSIDE "/.hutch/hutch-guest"
/* In a read-only folder, where the workload cannot move it or put a link in its way. */
#define PROFILE_INSIDE "/.hutch/profile"
/* Where INSIDE_RUNTIME leads in a sandbox that the guest built. */
#define RUNTIME_STORE "/.hutch/runtime"

/*
 * What GUEST_FD_CONFIG has beside a sandbox.json's members. With an `image`: where the layers are. When
 * adopted: a lasting folder of the sandbox's own, and the directory and variables that the transport gave.
 */
RECORD(launch_place, (BYTES, layers_folder), (BYTES, folder), (BYTES, cwd), (JSON, environment));
/* A packet to GUEST_FD_LIVE_MOUNTS. A `target` comes with a tree, and perhaps a lock. */
RECORD(live_mount_request, (BYTES, target), (BOOL, withdraw, .omit_default = true));

/* Where `hutch-guest bridge` finds the keeper. */
enum {
    INSIDE_BRIDGE_PORT = 3130
};

enum {
    GUEST_FD_STREAM = 3,  /* connected to the keeper */
    GUEST_FD_LISTEN,      /* where later keepers attach */
    GUEST_FD_LIVE_MOUNTS, /* listens for packets */
    GUEST_FD_LOCK,
    GUEST_FD_CONFIG, /* a file of JSON */
    GUEST_FD_END
};

/*
 * Two bytes of the lock file are locked. The first has an open-file lock, which is taken before the guest
 * is spawned and inherited, so that no moment has a guest without a lock. The second has a process lock,
 * by which the kernel tells who PID 1 is.
 */
enum {
    GUEST_LOCK_ALIVE,
    GUEST_LOCK_PID
};
