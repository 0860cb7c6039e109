/*
 * A repository sandbox's bridges, in bridges.json of its folder: {version, bridges: {NAME: {argv, cwd,
 * env}}}, with members as in lib/base/process.h. Inside, `/.hutch/hutch-guest bridge NAME` runs that command
 * on the host, as the user, and has its input, output and exit status. The input is hostile, and all output
 * is the workload's to read. The monitor reads the file anew for each call, and a fork does not get it.
 *
 * A bridge with `credentials_failure`, the text that its callers get if it fails, prints AWS credentials; see
 * host/monitor/credentials.h.
 */
#pragma once

#include "lib/base/record.h"
#include "model/options/site.h"

#include <sys/types.h>

#define BRIDGES_FILE "bridges.json"

/* `stamp` is not stored: it is the time of the file. */
RECORD(bridge, (TEXT, name), (STRV, argv), (BYTES, cwd), (JSON, env), (TEXT, credentials_failure),
       (INTEGER, stamp));

/* ERR_NOT_FOUND if there is none of that name. */
int bridges_find(const struct site *site, const char *name, struct bridge *bridge, struct error *err);
/* As process_start(), in a process group of its own. */
pid_t bridge_start(const struct bridge *bridge, const int fds[3], struct error *err);
int bridges_write(const struct site *site, json_t *bridges, struct error *err);
/* Changes the stamp, so that the monitor uses no answer that it has kept. */
int bridges_renew(const struct site *site, struct error *err);
