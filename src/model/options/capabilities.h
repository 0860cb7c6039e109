/* What a placement can provide. model/placement.c says which does. */
#pragma once

enum {
    /* What options need. One that the placement lacks is refused. */
    PROVIDES_MOUNTS = 1 << 0,
    PROVIDES_NESTING = 1 << 1,
    PROVIDES_IMAGES = 1 << 2, /* --template names an image of our store */
    PROVIDES_LIMITS = 1 << 3,
    PROVIDES_OWN_IMAGES = 1 << 4, /* --template names an image that the placement fetches */
    PROVIDES_POLICY = 1 << 5,     /* the proxy is the only way out, so the network's rules hold */
    PROVIDES_COPIES = 1 << 6,     /* `snapshot` and `fork` */
    PROVIDES_RUNTIME_CLASS = 1 << 7,

    /* How it behaves. */
    PROVIDES_ISOLATION = 1 << 8,     /* the guest builds a sandbox. Otherwise it adopts the place it is in */
    PROVIDES_HOST_PROGRAMS = 1 << 9, /* what is installed on this machine can be shown in the sandbox */
    PROVIDES_DIRECT_LINK =
        1 << 10, /* no command carries the guest's stream, so it ends only with the guest */
    PROVIDES_QUICK_CALLS = 1 << 11, /* launching, probing and killing take milliseconds, and not minutes */
    PROVIDES_STATE_HERE = 1 << 12,  /* all its files and profiles are in this machine's state folder */
    PROVIDES_OWN_PLACE = 1 << 13,   /* a place is made for each sandbox, and deleting that ends all in it */
};
