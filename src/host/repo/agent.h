/* The coding agents of share/hutch/repo/agents.json. */
#pragma once

#include "host/repo/repo.h"

/*
 * Makes the agent available in the running sandbox. Gives the command that runs it from the top of the
 * repository, and adds to `env`. ERR_NOT_FOUND means that it is installed nowhere.
 */
json_t *agent_command(const struct repo *repo, struct mux *keeper, json_t *env, struct error *err);
