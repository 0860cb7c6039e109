/*
 * The operation table: all that Hutch can be asked to do. Flags, help and validation come from it.
 * Handlers are bound elsewhere by name, so that the CLI does not link the keeper.
 */
#pragma once

#include "lib/base/json.h"
#include "model/operations/phase.h"

enum param_type {
    PARAM_BOOL,
    PARAM_INTEGER,
    PARAM_DURATION, /* milliseconds in JSON; "30s" on the command line */
    PARAM_TEXT,
    PARAM_NAME,      /* of a sandbox or a profile */
    PARAM_SIZE,      /* "1280x800" */
    PARAM_TEXT_LIST, /* a flag that may repeat */
    PARAM_VARIABLES, /* an object in JSON; K=V, repeated, on the command line */

    /* Only in tools, which take JSON. */
    PARAM_NUMBER,
    PARAM_DATA,   /* a string that may hold NUL */
    PARAM_KEYS,   /* a string, or a list of strings */
    PARAM_VALUE,  /* a string, a number, a boolean, or a list of strings */
    PARAM_REGION, /* four numbers */
    PARAM_POINTS, /* from `min` to `max` pairs of numbers */
    PARAM_OBJECT,
};

enum {
    PARAM_REQUIRED = 1 << 0,
    PARAM_POSITIONAL = 1 << 1,
    PARAM_COMMAND = 1 << 2,      /* a positional list that takes the rest of the command line */
    PARAM_HIDDEN = 1 << 3,       /* filled in by the client, not by the user */
    PARAM_NOT_IN_FILE = 1 << 4,  /* a computer file has no key for it */
    PARAM_FOR_PROGRAMS = 1 << 5, /* hidden, but a part of the REST API */
    PARAM_BYTES = 1 << 6,        /* a path of the host, which need not be UTF-8 */
};

enum {
    COORDINATE_MAX = 1000000
};

/*
 * Who may give a parameter, beside the user. The server's callers and computer files, which an agent may have
 * written, may give all only with --trust.
 */
enum trust {
    TRUST_USER,      /* nobody else, which is what a row gets until somebody has thought about it */
    TRUST_LISTED,    /* callers, the values that the operator has listed */
    TRUST_ADDRESSES, /* both, a rule for public addresses; callers, anything with --allow-private */
    TRUST_FILES,
    TRUST_CALLERS,
    TRUST_ANYONE,
};

/* How an option's text becomes what is stored. */
enum form {
    FORM_PLAIN,
    FORM_MOUNT,
    FORM_RULE,
    FORM_HOST_PORT,
    FORM_PIN,
    FORM_SECRET,
    FORM_ORIGIN,
    FORM_PUBLIC_ORIGIN,
    FORM_TEMPLATE,
    FORM_MEMORY,
    FORM_CPUS,
    FORM_PIDS,
    FORM_PLACEMENT,
    FORM_COUNT
};

struct param {
    const char *name; /* in JSON; NULL ends a list */
    enum param_type type;
    const char *summary;
    unsigned flags;
    const char *flag; /* without dashes, where it is not `name` with "-" for "_" */
    char letter;
    const char *placeholder;
    const char *choices;  /* "a|b" */
    const char *fallback; /* the default, as it would be typed */
    int64_t min, max;     /* of an integer; for text and lists, `max` is the greatest length, if set */
    enum trust trust;
    /* For refusals: what it does; what a sandbox then has; and the narrowest way for a caller to get it. */
    const char *danger, *privilege, *remedy;

    /* Only in the option table. */
    const char *section, *key; /* its member of struct config */
    enum form form;
    unsigned needs;  /* PROVIDES_..., of the placement */
    unsigned traits; /* OPTION_... */
};

enum {
    OP_AGENT = 1 << 0,   /* a model may ask for it; all others are for the operator alone */
    OP_CREATES = 1 << 1, /* may create a sandbox, so it also takes sandbox_options */
    OP_READ_ONLY = 1 << 2,
};

struct operation {
    const char *name;    /* NULL ends a table */
    const char *command; /* the words after `hutch`, or NULL */
    const char *summary;
    const struct param *params;
    unsigned flags;
    const char *group;   /* starts a new heading in the help */
    const char *details; /* more help, and examples */
    enum phase phase;    /* what a keeper waits for before it serves it */
    bool while_paused;   /* it needs no process inside to run */
    bool pipelined;      /* it need not wait for the answer to the greeting, as the guest keeps the order */
};

#define PARAMS(...) ((const struct param[]){__VA_ARGS__, {0}})
#define NO_PARAMS ((const struct param[]){{0}})

extern const struct operation operations[];
extern const struct operation tools[];       /* the agent's operations */
extern const struct param sandbox_options[]; /* see model/options/options.h */

/* Looks in both tables. */
const struct operation *operation_find(const char *name);
/* Only among the agent's operations. */
const struct operation *tool_operation(const char *name, struct error *err);
/* How long a client should wait for a tool with these arguments. The keeper's own deadlines come first. */
int64_t tool_patience_ms(const json_t *arguments);
const struct param *param_find(const struct param *params, const char *name);
/* "--host-port", or the placeholder of a positional parameter. To be freed. */
char *param_label(const struct param *param);

/* Checks an object of arguments, and drops those that are null. An error names the parameter. */
int operation_validate(const struct operation *operation, json_t *arguments, struct error *err);
/* Sets or extends `arguments[param->name]` from a word as a person types it. */
int param_parse(const struct param *param, const char *word, json_t *arguments, struct error *err);
/* A new object with those of `arguments` that `params` lists, and the defaults of the others if asked. */
json_t *params_select(const struct param *params, const json_t *arguments, bool with_defaults);

/* schema.c: an operation's arguments, and one of them, as JSON Schema. */
json_t *schema_of_operation(const struct operation *operation);
json_t *schema_of_param(const struct param *param);

int check_name(const char *name, struct error *err);
int parse_screen_size(const char *text, int *width, int *height, struct error *err);
/* Refuses a profile mode and id that contradict each other. */
int check_profile_options(const json_t *options, struct error *err);
