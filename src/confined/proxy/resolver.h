/*
 * Name lookups with the system's getaddrinfo(), which blocks, and so runs in forked workers. They start
 * on demand and end a second after their last lookup. Callers that want the same name share one lookup.
 */
#pragma once

#include "lib/base/error.h"
#include "model/network/address.h"

struct resolver;
struct lookup;

/* Gets at least one address, or else `err`. It ends the lookup. */
typedef void lookup_fn(void *context, const struct address_list *addresses, const struct error *err);

struct resolver *resolver_create(void);

/* `name` is the host of a struct destination. Returns NULL if too many names are waiting. */
struct lookup *lookup_start(struct resolver *resolver, const char *name, lookup_fn *done, void *context,
                            struct error *err);
void lookup_cancel(struct lookup *lookup);
