/*
 * Bridges that print AWS credentials. Their commands are slow to start and take no input, so callers share
 * one run, and its answer is kept in memory for a short while.
 */
#pragma once

#include "lib/io/mux.h"

/* Answers the channel, now or later. `command` is from bridges_find(), and stays borrowed. */
void credentials_serve(json_t *command, struct channel *channel);
void credentials_close_all(void);
