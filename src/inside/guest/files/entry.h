/* Describing files, for workers. docs/protocol.md has the members of an entry. */
#pragma once

#include "lib/base/json.h"

/* NULL, with errno set, if there is no such file. */
json_t *entry_describe(const char *path);
/* Stores an object of strings, which may be NULL, as the `metadata` of an open file. */
int entry_set_metadata(int fd, json_t *metadata, struct error *err);

/* To be freed. */
char *entry_path(const char *folder, const char *name);

/* Returns -1 to fail the walk. */
typedef int entry_visit_fn(void *context, const char *path, bool is_folder, struct error *err);
/*
 * Visits what a folder holds, `depth` levels down, in order of name and each folder before its contents.
 * Follows no link below `folder`, and passes over the inner folders that it cannot read.
 */
int entry_walk(const char *folder, int64_t depth, entry_visit_fn *visit, void *context, struct error *err);
