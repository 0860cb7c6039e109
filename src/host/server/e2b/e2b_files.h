/* E2B's methods for files. */
#pragma once

#include "host/server/e2b/e2b.h"

/* e2b_files.c: GET and POST /files. */
void e2b_download(struct e2b_call *call);
void e2b_upload(struct e2b_call *call);

/* e2b_filesystem.c: the service filesystem.Filesystem. */
void e2b_stat(struct e2b_call *call);
void e2b_make_dir(struct e2b_call *call);
void e2b_move(struct e2b_call *call);
void e2b_remove(struct e2b_call *call);
void e2b_list_dir(struct e2b_call *call);
void e2b_watch_dir(struct e2b_call *call);
void e2b_create_watcher(struct e2b_call *call);
void e2b_get_watcher_events(struct e2b_call *call);
void e2b_remove_watcher(struct e2b_call *call);

/* A request to the guest about a path as the caller gave it, to be done as the call's user. */
json_t *e2b_file_request(const struct e2b_call *call, const char *op, struct guest_file file);
#define FILE_REQUEST(call, op, ...) e2b_file_request(call, op, (struct guest_file){__VA_ARGS__})
/* The last component of a path. */
const char *e2b_file_name(const char *path);
