/*
 * Bridges that print AWS credentials. Their commands are slow to start and take no input, so callers share
 * one run, and its answer is kept in memory for a short while.
 */
#pragma once

#include "host/sandbox/bridges.h"
#include "lib/io/mux.h"

/* Unless it fails, it answers the channel, now or later. It empties `bridge` if it keeps that. */
int credentials_serve(struct bridge *bridge, struct channel *channel, struct error *err);
