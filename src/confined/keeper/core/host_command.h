/* A bridge's command (see host/sandbox/bridges.h), running on the host in a process group of its own. */
#pragma once

#include "lib/base/json.h"
#include "lib/io/loop.h"

struct host_command;

/* `fds` are as for process_start(). Once it has exited, `exited` is called, and must end it. */
struct host_command *host_command_start(const json_t *bridge, const int fds[3], loop_fn *exited,
                                        void *context, struct error *err);
/* Kills what is left of its group, frees it, and returns its status as from wait(). */
int host_command_end(struct host_command *command);
