/* The work that only a repository's sandbox, or a fork of one, has. */
#pragma once

#include "host/repo/repo.h"

enum work_kind {
    WORK_FILES,
    WORK_STASHES,
    WORK_COMMITS,
    WORK_KINDS
};

/* It is saved by copying `path` if it has one, and else by fetching `id` or its branch. */
struct work_item {
    enum work_kind kind; /* an annotated tag counts as a commit */
    const char *path, *id, *parents;
    const char *title; /* a commit's subject, or a tag's name */
    bool changed;      /* a file, in git's eyes */
    bool on_branch, is_tag;
};

/* Zero-initialise it. */
struct work {
    char *listing;           /* what the items point into */
    struct work_item *items; /* by kind */
    size_t count, counts[WORK_KINDS];
};

int work_find(const struct repo *repo, struct mux *keeper, bool with_home, struct work *work,
              struct error *err);
void work_clear(struct work *work);
#define AUTO_WORK __attribute__((cleanup(work_clear)))
/* Notes what a new sandbox's template and kits have put there, which is nobody's work. */
int work_record_given(const char *sandbox, struct mux *keeper, struct error *err);

/* {files, stashes, commits}, as counts. */
json_t *work_count(const struct work *work);
/* Those counts as "2 unsaved files, 1 stash", to be freed; "" for none. */
char *work_in_words(const struct work *work, bool with_names);

/* Fails, naming the work and the way to save it, if deleting the sandbox would lose some. */
int work_check_saved(const struct repo *repo, bool with_home, struct error *err);
/* The same for any name. It passes unless that is a repository's sandbox, or a fork of one. */
int repo_check_removal(const char *name, struct error *err);
