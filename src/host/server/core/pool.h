/*
 * Computers that are started ahead, for --pool. Each spare lives by a call to its keeper that we keep open,
 * so it goes when we do, however that is, and no later server can find it.
 */
#pragma once

#include "lib/io/mux.h"

struct spare;

/* Checks the option. The pools fill once the loop turns. */
int pools_begin(struct error *err);
void pools_end(void);
/* {KIND: {"size", "ready", "hits", "misses", "failures"}} */
json_t *pools_describe(void);

/* Takes out a spare that is what this operation would make, or returns NULL. The policy has been applied. */
struct spare *pool_take(const char *operation, json_t *arguments);
/* `done` comes from the loop: with the spare's status or, if that proves unwell, with a new start's result.
 */
void pool_hand_out(struct spare *spare, json_t *arguments, channel_done_fn *done, void *context);
