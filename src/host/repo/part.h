/*
 * The parts of a repository sandbox. `repo setup` has every part plan, then makes or reuses the sandbox, and
 * then has every part fill it and apply its plan. Any member may be NULL.
 */
#pragma once

#include "host/repo/repo.h"
#include "model/arguments.h"

struct plan {
    struct args_repo_setup args;
    struct args_sandbox_options asked;    /* the rest of the arguments */
    const struct repo_settings *earlier;  /* those of the sandbox that is being reused, or NULL */
    const struct repo_settings *replaced; /* those of the one that is being replaced, or NULL */
    json_t *kept;    /* what a replacement keeps of that one's configuration, to take from; or NULL */
    json_t *aws_env; /* which the settings borrow */
    json_t *options; /* sandbox_options, to add to */
    json_t *secrets; /* an array to add to: ids of shared secrets to grant, stored by now or not */
    json_t *bridges; /* an object to add to; see host/sandbox/bridges.h */
};

/* `repo status`, to add to. */
struct repo_report {
    bool is_running;
    struct mux *keeper; /* or NULL */
    json_t *status;     /* for --json */
    json_t *rows;       /* the same in words: {LABEL: a string, or an array of them} */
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
    void (*describe)(const struct repo *repo, const struct repo_report *report);
};

extern const struct repo_part repo_tree_part, repo_agent_part, repo_aws_part, repo_token_part;
/* In that order, and ended by NULL. The token comes last, as planning it asks the user. */
extern const struct repo_part *const repo_parts[];

/* Have every part do so. */
int repo_fill(struct repo *repo, struct mux *keeper, struct error *err);
int repo_apply(struct repo *repo, struct mux *keeper, struct error *err);
/* Once the sandbox is gone: removes its remote from the checkout, and deletes the settings. */
int repo_dismantle(const struct repo *repo, struct error *err);
