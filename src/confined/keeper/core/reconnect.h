/*
 * Reaching a remote guest, and keeping it reached. When the stream drops, this keeper makes way for a new
 * one, which tries again with backoff and then takes the services up as it would after a crash.
 */
#pragma once

#include "confined/keeper/core/keeper.h"

/* As the first argument of hutch-keeper: the blocking part of an attempt, in a process of its own. */
#define RECONNECT_ARGUMENT "--reach"
/* The exit status with which a keeper asks its monitor for a successor. */
enum {
    RECONNECT_EXIT_AGAIN = 75
};

/* `goal` is "attach"; "launch", unless a guest runs; or "replace", which launches in any case. */
int reconnect_main(const char *name, const char *goal);

/* Calls keeper_attach() once there is a guest. */
void reconnect_begin(struct keeper *keeper);
/* Takes the stream that `attach` gave, and hands it to `ready` once the guest's part of it begins. */
void reconnect_await_stream(struct keeper *keeper, struct stream *stream,
                            void (*ready)(struct keeper *keeper, struct stream *stream));
/* The guest has answered the greeting. */
void reconnect_established(struct keeper *keeper);
void reconnect_lost(struct keeper *keeper, const struct error *why);
void reconnect_cancel(void);
/* Why the last attempt failed, while there is no guest; else NULL. */
const struct error *reconnect_problem(void);
