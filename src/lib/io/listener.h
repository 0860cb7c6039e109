/* Accepting connections. */
#pragma once

#include <stdbool.h>

struct listener;
/* The callee owns `fd`, which is non-blocking. It may destroy the listener. */
typedef void listener_fn(void *context, int fd);

/* Takes over a listening socket. Out of descriptors, it leaves callers waiting and tries again. */
struct listener *listener_create(int fd, listener_fn *fn, void *context);
/* While it is disabled, callers wait in the backlog. */
void listener_enable(struct listener *listener, bool enabled);
void listener_destroy(struct listener *listener);
