/* What serves the calls into a sandbox. */
#pragma once

#include "host/server/e2b/e2b.h"

/* e2b_process.c: the service process.Process. */
e2b_method_fn e2b_process_start, e2b_process_connect, e2b_process_list, e2b_process_update, e2b_process_input,
    e2b_process_signal, e2b_process_close_stdin;
/* e2b_files.c: GET and POST /files. */
e2b_method_fn e2b_download, e2b_upload;
/* e2b_filesystem.c: the service filesystem.Filesystem. */
e2b_method_fn e2b_stat, e2b_make_dir, e2b_move, e2b_remove, e2b_list_dir, e2b_watch_dir, e2b_create_watcher,
    e2b_get_watcher_events, e2b_remove_watcher;

/* A request to the guest about a path as the caller gave it, to be done as the call's user. */
json_t *e2b_file_request(const struct e2b_call *call, const char *op, struct guest_file file);
#define FILE_REQUEST(call, op, ...) e2b_file_request(call, op, (struct guest_file){__VA_ARGS__})
/* The last component of a path. */
const char *e2b_file_name(const char *path);
