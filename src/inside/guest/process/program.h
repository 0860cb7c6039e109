/* What to run and how: the members that `exec` and `service_start` share, and the base environment. */
#pragma once

#include "inside/isolation/isolation.h"
#include "model/protocol/guest.h"

struct program {
    char **argv, **env;
    char *cwd;
    struct confinement confinement;
    bool is_service; /* or one of Hutch's own programs that serves one */
    bool on_terminal;
};

enum program_kind {
    PROGRAM_COMMAND,
    PROGRAM_ON_TERMINAL,
    PROGRAM_SERVICE
};

/* Reads a guest_program into a zeroed program. Clear that afterwards, even on failure. */
int program_parse(struct program *program, const json_t *request, enum program_kind kind, struct error *err);
void program_clear(struct program *program);

/* The rights of a request's `user`, which may be NULL. */
int program_find_user(const char *name, struct confinement *confinement, struct error *err);

#define AUTO_PROGRAM __attribute__((cleanup(program_clear)))

/* Replaces the variables that every later program gets. `env` may be NULL. */
int program_set_shared_env(json_t *env, struct error *err);
/* The PATH of a command that sets none. To be freed. */
char *program_search_path(void);

const char *program_service_home(void);

/* A path from a request, made absolute. To be freed. NULL for NULL or "". */
char *workspace_path(const char *path);
