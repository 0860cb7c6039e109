/*
 * A repository sandbox's bridges, in bridges.json of its folder: {version, bridges: {NAME: {argv, cwd,
 * env}}}, with members as in lib/base/process.h. Inside, `/.hutch/hutch-guest bridge NAME` runs that command
 * on the host, as the user, and has its input, output and exit status. The input is hostile, and all output
 * is the workload's to read. The keeper reads the file anew for each call, and a fork does not get it.
 *
 * A bridge with `credentials_failure`, the text that its callers get if it fails, prints AWS credentials; see
 * host/monitor/credentials.h.
 */
#pragma once

#include "host/placement/placement.h"

#define BRIDGES_FILE "bridges.json"

/* ERR_NOT_FOUND if there is none of that name. The command gains `stamp`, the time of the file. */
int bridges_find(const struct site *site, const char *name, json_t **command, struct error *err);
int bridges_write(const struct site *site, json_t *bridges, struct error *err);
/* Changes the stamp, so that the keeper uses no answer that it has kept. */
int bridges_renew(const struct site *site, struct error *err);
