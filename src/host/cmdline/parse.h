/* From a command line to an operation and its arguments, by the operation table. */
#pragma once

#include "model/operations/operations.h"

struct invocation {
    const struct operation *operation; /* NULL when only general help or the version is wanted */
    const char *family;                /* "browser", when help on all its commands is wanted */
    json_t *arguments;
    bool help, version, json;
};

/* `words` follow the program's name. `json` is set even on failure, and `arguments` is the caller's. */
int parse_command_line(char *const *words, struct invocation *invocation, struct error *err);

/* "browser start" */
const struct operation *parse_find_command(const char *command);
/* The option that a word names, if any. `*value` is what the word has after that name, or NULL. */
const struct param *parse_find_option(const struct operation *operation, const char *word,
                                      const char **value);
