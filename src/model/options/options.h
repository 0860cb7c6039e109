/*
 * The option table, `sandbox_options`: what a sandbox can be given, and each member of its configuration.
 * Flags, computer files, the server's policy and OpenAPI come from it. What a row does not say is withheld.
 */
#pragma once

#include "model/operations/operations.h"

enum {
    OPTION_TO_GUEST = 1 << 0,     /* a guest on another machine builds the sandbox from it */
    OPTION_TO_FORK = 1 << 1,      /* `fork` copies it */
    OPTION_TO_SUCCESSOR = 1 << 2, /* `repo setup --replace` keeps it */
    OPTION_INHERITED = OPTION_TO_FORK | OPTION_TO_SUCCESSOR,
    OPTION_CHANGES = 1 << 3,  /* after the sandbox was made */
    OPTION_OPEN = 1 << 4,     /* callers cannot give it, but may use a sandbox that has it */
    OPTION_COMPARED = 1 << 5, /* it is hidden, but an existing sandbox must have it if it is asked for */
};

/* The rows that are stored. Those that only Hutch sets come after the end of the options. */
const struct param *setting_next(const struct param *row);
#define FOR_EACH_SETTING(row) for (const struct param *row = NULL; (row = setting_next(row));)

/* In the JSON of a configuration, or of a part of one. setting_put() steals `value`. */
json_t *setting_in(const json_t *config, const struct param *row);
int setting_put(json_t *config, const struct param *row, json_t *value);

/* "512M", "1.5g", "2GB", "2GiB" or bytes. Units are powers of 1,024. */
int limit_parse_memory(const char *text, json_t **bytes, struct error *err);
/* "2" or "0.5", rounded to thousandths. */
int limit_parse_cpus(const char *text, json_t **cpus, struct error *err);
int limit_parse_pids(const char *text, json_t **count, struct error *err);
