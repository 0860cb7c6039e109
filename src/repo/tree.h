/* The pieces of repo_tree_part: a private clone, a direct mount, and the work that only the sandbox has. */
#pragma once

#include "repo/part.h"

/* Refuses a checkout whose clone would have holes. Adds the setting `submodules`: [{path, commit, git_dir}].
 */
int source_check(struct repo *repo, struct error *err);
int clone_plan(struct repo *repo, struct plan *plan, struct error *err);
/* Makes the clone if there is none, and the host's remote. */
int clone_apply(struct repo *repo, struct mux *keeper, struct error *err);
/* Removes that remote. Commits that only its branches hold get refs under refs/hutch/. */
int clone_remove_remote(const struct repo *repo, struct error *err);

/* For either mode: an earlier agent in direct mode may have pointed core.worktree at other files. */
int direct_check_root(const struct repo *repo, struct error *err);
int direct_plan(struct repo *repo, struct plan *plan, struct error *err);
/* Our PATH, to be freed, without relative folders or those, like .venv/bin, reached through `mounted`. */
char *direct_search_path(const json_t *mounted);
/* Fails unless the working tree that we were called in is mounted. */
int direct_check_mounted(const struct repo *repo, struct error *err);
