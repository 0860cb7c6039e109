/* A command inside, joined to this process's input, output and signals. */
#pragma once

#include "host/sandbox/client.h"

/* `arguments` are those of `exec`. Prints any failure, and returns the exit status. */
int session_run(struct mux *keeper, json_t *arguments);
/* Prints a failure that kept the command from running, and returns the exit status that says so. */
int session_failure(const struct error *err);
