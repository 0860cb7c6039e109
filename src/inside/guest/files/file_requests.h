/* The requests about files, which each run in a worker. docs/protocol.md has their contracts. */
#pragma once

#include "inside/guest/files/worker.h"
#include "model/protocol/guest_files.h"

typedef int file_work_fn(const struct guest_file *request, json_t **result, struct error *err);

/* trees.c */
file_work_fn tree_put_work, tree_get_work;
/* file_tools.c */
file_work_fn file_read_work, file_get_work, file_write_work, file_list_work;
/* filesystem.c */
file_work_fn file_stat_work, file_move_work, file_rename_work, file_remove_work, folder_make_work,
    folder_walk_work;
/* folder_watch.c */
file_work_fn folder_watch_work;
/* offer.c */
file_work_fn file_offer_work;

/* A path of a request, or NULL, made absolute and with no slash at its end. To be freed. */
char *filesystem_path(const char *given);

/* Mounts the folders that the host sends on this listening socket, for as long as the loop runs. */
void live_mounts_listen(int listen_fd);
