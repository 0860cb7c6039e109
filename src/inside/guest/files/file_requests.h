/* The requests about files, which each run in a worker. docs/protocol.md has their contracts. */
#pragma once

#include "inside/guest/files/worker.h"

/* trees.c */
worker_fn tree_put_work, tree_get_work;
/* file_tools.c */
worker_fn file_read_work, file_get_work, file_write_work, file_list_work;
/* filesystem.c */
worker_fn file_stat_work, file_rename_work, file_remove_work, folder_make_work, folder_walk_work;
/* folder_watch.c */
worker_fn folder_watch_work;
/* move.c */
worker_fn file_move_work;
/* offer.c */
worker_fn file_offer_work;

/* A member of a request, made absolute and with no slash at its end. To be freed. */
char *filesystem_path(const json_t *request, const char *key);
