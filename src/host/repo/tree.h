/* The pieces of repo_tree_part: a private clone, and a direct mount. */
#pragma once

#include "host/repo/part.h"

/* Refuses a checkout whose clone would have holes. Fills the setting `submodules`. */
int source_check(struct repo *repo, struct error *err);
int clone_plan(struct repo *repo, struct plan *plan, struct error *err);
/* Makes the clone if there is none. */
int clone_fill(struct repo *repo, struct mux *keeper, struct error *err);
int clone_add_remote(const struct repo *repo, struct error *err);
bool clone_has_remote(const struct repo *repo);
/* Commits that only the branches of that remote hold get refs under refs/hutch/. */
int clone_keep_fetched(const struct repo *repo, struct error *err);
/* Does that, and removes the remote, if there is one. */
int clone_remove_remote(const struct repo *repo, struct error *err);

/* For either mode: an earlier agent in direct mode may have pointed core.worktree at other files. */
int direct_check_root(const struct repo *repo, struct error *err);
int direct_plan(struct repo *repo, struct plan *plan, struct error *err);
/* Fails unless the working tree that we were called in is mounted. */
int direct_check_mounted(const struct repo *repo, struct error *err);
