/* One kit while it is being read, shared by the readers of its parts. */
#pragma once

#include "model/kit/kit.h"
#include "model/kit/yaml.h"

#include <nettle/sha2.h>

#define KIT_HOME "/home/agent"
#define KIT_WORKSPACE "/workspace"
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    KIT_DATA_MAX = 64 << 20 /* the files of all kits together */
};

/* Each stage runs for all kits before the next begins. */
enum kit_stage {
    STAGE_VOLUMES,
    STAGE_HOME,
    STAGE_INSTALL,
    STAGE_FILES,
    STAGE_STARTUP,
    STAGE_WORKSPACE,
    STAGE_COUNT
};

struct kit {
    const struct kit_request *request;
    const char *path, *name;
    int dir_fd;
    json_t *summary, *env, *allow, *deny, *ports, *credentials; /* a kit_config, and members of it */
    json_t *values;                                             /* of its arguments */
    json_t *stages;                                             /* a list of steps for each */
    json_t *unused; /* the request's arguments that no kit has declared so far */
    struct buf *data;
    struct sha256_ctx digest;
};

typedef int kit_reader(struct kit *kit, const struct node *node, struct error *err);

/* kit_fields.c. A member that is null counts as missing, and a missing map or list as empty. */
const struct node *field(const struct node *map, const char *key);
/* Leaves *text as it is if the member is missing. */
int field_text(const struct node *map, const char *key, const char **text, struct error *err);
/* The member must be there, and not be empty. */
int field_required(const struct node *map, const char *key, const char **text, struct error *err);
int field_bool(const struct node *map, const char *key, bool *value, struct error *err);
int field_each(struct kit *kit, const struct node *map, const char *key, kit_reader *reader,
               struct error *err);
/* Fails, naming the member, if it is there. */
int field_refuse(const struct node *map, const char *key, const char *reason, struct error *err);
kit_reader field_is_text;
/* Letters, digits, "_" and those in `also`, beginning with a letter or "_". */
bool is_identifier(const char *text, const char *also);

/* kit_args.c: settles the values, and puts them into the rest of `spec`. */
int kit_apply_arguments(struct kit *kit, struct node *spec, struct error *err);
/* Appends `bytes` with the arguments' values in place. Fails once `out` would pass `limit`. */
int kit_substitute(const struct kit *kit, const char *bytes, size_t length, size_t limit, struct buf *out,
                   struct error *err);

/* These take the whole of spec.yaml. */
kit_reader kit_read_setup, kit_read_instructions;
/* These take one item of their list. */
kit_reader kit_read_credential, kit_read_volume;

/* kit_setup.c. Steals `request`. The step's input is what `data` has gained since `offset`. */
json_t *kit_add_step(struct kit *kit, enum kit_stage stage, const char *label, json_t *request,
                     size_t offset);

/* kit_files.c: a descriptor for a path of the kit. It refuses one that leads out of it. */
int kit_open(const struct kit *kit, const char *path, struct error *err);
int kit_read_files(struct kit *kit, struct error *err);
/* Adds a step that writes one file as agent. `path` is absolute. */
json_t *kit_add_file(struct kit *kit, enum kit_stage stage, const char *label, const char *path,
                     unsigned mode, const char *content);

/* Whether all of `text` matches a regular expression. Fails for syntax that it lacks, or too large a one. */
int pattern_match(const char *pattern, const char *text, bool *matches, struct error *err);
