/* A checkout and its sandbox, whose configuration has `repository` too. */
#pragma once

#include "host/repo/remote.h"
#include "host/sandbox/sandbox.h"
#include "lib/base/process.h"
#include "lib/base/strv.h"
#include "model/options/config.h"

// clang-format off
RECORD(submodule, (BYTES, path, .required = true), (TEXT, commit), (BYTES, git_dir));
RECORD(aws_profile,
    (TEXT, name, .otherwise_text = ""), /* inside */
    (TEXT, host_profile, .otherwise_text = ""),
    (TEXT, region, .otherwise_text = "us-east-1"),
    (TEXT, output, .otherwise_text = "json"));
RECORD(aws_settings, (JSON, env), (LIST(aws_profile), profiles));

/* repos/SANDBOX.json in the state folder. It holds no credential. */
RECORD(repo_settings,
    (INTEGER, version),
    (TEXT, repository, .otherwise_text = ""),
    (BYTES, root, .otherwise_text = ""),
    (BYTES, git_dir, .otherwise_text = ""),
    (TEXT, agent, .otherwise_text = "codex"),
    (TEXT, mode, .otherwise_text = "clone"), /* or "direct" */
    (TEXT, template, .otherwise_text = "host"),
    (STRV, kits),
    (STRV, mounted), /* by direct mode */
    (LIST(submodule), submodules, .omit_default = true),
    (OPTIONAL(aws_settings), aws),
    (BOOL, restricted), /* the sandbox's network, which is thus known after `hutch rm` */
    (BOOL, unfinished, .omit_default = true));
// clang-format on

struct repo {
    struct remote remote; /* from origin */
    char *label;          /* HOST/OWNER/NAME, in lower case */
    char *sandbox;
    char *root;                     /* the top of the working tree that we were called in */
    char *git_dir;                  /* the one that all its worktrees share; absolute and without links */
    char *prefix;                   /* the way from `root` to our working directory: "" or "a/b/" */
    struct repo_settings *settings; /* NULL if it has not been set up */
    bool is_fork;                   /* `sandbox` is a fork of the repository's; see repo_open_sandbox() */
    bool lacks_git;                 /* as this process found, in direct mode */
    bool just_cloned;               /* by this process, so there is no work to look for */
};

/* Opening also takes off our PATH each folder where an agent in direct mode could leave a program. */

/*
 * From the working directory. Refuses a checkout that was set up for another origin, and a second one, unless
 * `may_have_moved` and the first has gone.
 */
int repo_open(struct repo *repo, bool may_have_moved, struct error *err);
/* The same, and it must have been set up. */
int repo_open_ready(struct repo *repo, struct error *err);
/* For a checkout whose origin may have changed or gone: `repo` is what it was set up as. */
int repo_open_as_stored(struct repo *repo, struct error *err);
/*
 * The one that a sandbox belongs to, or was forked from, from any folder. Its checkout may be gone. A fork
 * may outlast the settings too: it then has only `sandbox` and, if we are in a checkout, that one's paths.
 */
int repo_open_sandbox(struct repo *repo, const char *sandbox, struct error *err);
void repo_close(struct repo *repo);
#define AUTO_REPO __attribute__((cleanup(repo_close)))

/* Settings from JSON, which is borrowed, or the defaults for NULL. `repo_settings_free` accepts NULL. */
struct repo_settings *repo_settings_new(const json_t *json);
void repo_settings_free(struct repo_settings *settings);
int repo_save(const struct repo *repo, struct error *err);
/* The same in two steps, of which the second needs no room on the disk: it moves that file, and loads it. */
int repo_save_to(const struct repo *repo, int folder, const char *name, struct error *err);
int repo_save_from(struct repo *repo, int folder, const char *name, struct error *err);
int repo_reload(struct repo *repo, struct error *err);
int repo_forget(const struct repo *repo, struct error *err);
bool repo_is_direct(const struct repo *repo);

/* Connects to the sandbox, which it resumes if need be and never creates. Release it afterwards. */
int repo_reach(const struct repo *repo, struct sandbox *sandbox, struct error *err);
/* Where the repository is inside, to be freed. */
char *repo_inside(const struct repo *repo);
/* Where the private clone is or should be, to be freed; "" if the sandbox has none. */
int repo_find_clone(const struct repo *repo, struct mux *keeper, char **folder, struct error *err);
