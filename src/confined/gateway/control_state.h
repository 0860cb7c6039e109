/* Who drives a sandbox's screen. The keeper decides that, and the gateway holds its clients to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    VIEWER_ID_LENGTH = 32
};

struct control_state {
    bool shared; /* everybody does, but watchers */
    bool human;  /* never set along with `shared` */
    /* The id that the person's page made up for itself. Empty for the VNC clients, which count as one. */
    char viewer[VIEWER_ID_LENGTH + 1];
    int64_t returned_ms; /* when a person handed it back, by the wall clock; or 0 */
};

/* A page asks to take control, or with `viewer` NULL to hand it back. */
typedef void control_request_fn(void *context, const char *viewer);
