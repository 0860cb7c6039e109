/*
 * The parts of a repository sandbox. `repo setup` has every part plan, then makes or reuses the sandbox, and
 * then has every part fill it and apply its plan. Any member may be NULL.
 */
#pragma once

#include "host/repo/repo.h"

struct plan {
    const json_t *arguments; /* of `repo setup` */
    const json_t *earlier;   /* the settings of the sandbox that is being reused, or NULL */
    const json_t *replaced;  /* the settings of the one that is being replaced, or NULL */
    json_t *kept;            /* what a replacement keeps of that one's configuration, to take from; or NULL */
    json_t *options;         /* sandbox_options, to add to */
    json_t *secrets;         /* an array to add to: ids of shared secrets to grant, stored by now or not */
    json_t *bridges;         /* an object to add to; see host/sandbox/bridges.h */
};

struct repo_part {
    /*
     * Checks all that could refuse the set-up, and adds to the plan and to repo->settings, which are the new
     * ones. It changes nothing else.
     */
    int (*plan)(struct repo *repo, struct plan *plan, struct error *err);
    /*
     * Puts its files in the running sandbox, and changes nothing on the host: it may be a replacement that is
     * not in place yet. This and `apply` may be repeated, also after an interruption, and must lose no work.
     */
    int (*fill)(struct repo *repo, struct mux *keeper, struct error *err);
    /* After that, with the sandbox running under its own name. */
    int (*apply)(struct repo *repo, struct mux *keeper, struct error *err);
    /* Before `repo run`: adds variables for the agent, or refuses. This is on a path that must be quick. */
    int (*before_run)(const struct repo *repo, json_t *env, struct error *err);
    /* Adds keys to `repo status`. `keeper` is NULL unless the sandbox is running. */
    void (*describe)(const struct repo *repo, struct mux *keeper, json_t *status);
    /* Puts those keys in words, for the row `label`: a new string, or array of strings. */
    json_t *(*summarise)(const json_t *status);
    const char *label;
    /* Undoes what `apply` did on the host, once the sandbox is gone. */
    int (*remove)(const struct repo *repo, struct error *err);
};

extern const struct repo_part repo_tree_part, repo_agent_part, repo_aws_part, repo_token_part;
/* In that order, and ended by NULL. The token comes last, as planning it asks the user. */
extern const struct repo_part *const repo_parts[];

/* Have every part do so. */
int repo_fill(struct repo *repo, struct mux *keeper, struct error *err);
int repo_apply(struct repo *repo, struct mux *keeper, struct error *err);
/* Once the sandbox is gone: has every part remove its own, and deletes the settings. */
int repo_dismantle(const struct repo *repo, struct error *err);
