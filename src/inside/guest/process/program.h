/* What to run and how: the members that `exec` and `service_start` share, and the base environment. */
#pragma once

#include "inside/isolation/isolation.h"
#include "lib/base/json.h"

struct program {
    char **argv, **env;
    char *cwd;
    struct confinement confinement;
    bool is_service; /* or one of Hutch's own programs that serves one */
};

/* Reads `argv`, `env`, `cwd`, `user` and `nested`. Clear the program afterwards, even on failure. */
int program_parse(struct program *program, const json_t *request, struct error *err);
void program_clear(struct program *program);

/* Reads `user` alone. */
int program_parse_user(const json_t *request, struct confinement *confinement, struct error *err);

#define AUTO_PROGRAM __attribute__((cleanup(program_clear)))

/* Replaces the variables that every later program gets. `env` may be NULL. */
int program_set_shared_env(json_t *env, struct error *err);
/* The PATH of a command that sets none. To be freed. */
char *program_search_path(void);

const char *program_service_home(void);

/* A path from a request, made absolute. To be freed. NULL unless `value` is a string with a path in it. */
char *workspace_path(const json_t *value);
