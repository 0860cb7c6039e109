/*
 * Reaching a remote guest, and keeping it reached. When the stream drops, this keeper makes way for a new
 * one, which tries again with backoff and then takes the services up as it would after a crash.
 */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Calls `ready` with the stream, once the guest's part of it begins; and before that `launched`, if it is
 * new. */
void reconnect_begin(struct keeper *keeper, void (*launched)(struct keeper *keeper),
                     void (*ready)(struct keeper *keeper, struct stream *stream));
/* What to lay over the `isolation` that the guest reports, or NULL. */
json_t *reconnect_isolation(void);
/* The guest has answered the greeting. */
void reconnect_established(struct keeper *keeper);
void reconnect_lost(struct keeper *keeper, const struct error *why);
void reconnect_cancel(void);
