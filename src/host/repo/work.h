/* The work that only a repository's sandbox, or a fork of one, has. */
#pragma once

#include "host/repo/repo.h"

/*
 * An object of {files, stashes, commits}, each an array of {name, ...}. What else an item has tells how to
 * save it: `path`, to copy; or `id`, to fetch, unless it is `on_branch`; a file may be `changed`, in git's
 * eyes. An annotated tag is among the commits, with `is_tag`.
 */
int work_find(const struct repo *repo, struct mux *keeper, bool with_home, json_t **work, struct error *err);
/* Notes what a new sandbox's template and kits have put there, which is nobody's work. */
int work_record_given(const char *sandbox, struct mux *keeper, struct error *err);

/* {files, stashes, commits}, as counts. `work` may be NULL, for none. */
json_t *work_count(const json_t *work);
/* Those counts as "2 unsaved files, 1 stash", to be freed; "" for none. `work` adds names, unless NULL.
 */
char *work_in_words(const json_t *counts, const json_t *work);

/* Fails, naming the work and the way to save it, if deleting the sandbox would lose some. */
int work_check_saved(const struct repo *repo, bool with_home, struct error *err);
/* The same for any name. It passes unless that is a repository's sandbox, or a fork of one. */
int repo_check_removal(const char *name, struct error *err);
