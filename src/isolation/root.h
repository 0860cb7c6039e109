/* The root filesystem of the `host` template. */
#pragma once

#include "base/json.h"

struct root_facts {
    bool agent_is_host_root; /* the caller is the machine's root, seen through a user namespace */
    bool proc_covered;
};

/* Builds it in a new mount namespace and moves in. Afterwards none of the host's mounts is left. */
int root_build(json_t *config, struct root_facts *facts, struct error *err);

/* Writes the generated files into `etc` under the working directory. */
int etc_generate(json_t *config, struct error *err);
