/* The requests to a guest about files, and their answers, which are hostile. */
#pragma once

#include "model/protocol/guest.h"

/* The requests `file_*`, `folder_*` and `tree_*`. docs/protocol.md says which members each heeds. */
RECORD(guest_file, (BYTES, path), (BYTES, user), (INTEGER, offset, IF_SET), (INTEGER, limit, IF_SET),
       (INTEGER, size, .otherwise = -1, IF_SET), (TEXT, keep), (JSON, metadata), (BYTES, from), (BYTES, to),
       (STRV, paths), (BYTES, after), (INTEGER, depth, IF_SET), (BOOL, recursive, IF_SET),
       (BOOL, entries, IF_SET), (BYTES, name), (STRV, except), (BOOL, keep_going, IF_SET));
/* GUEST_FILE_REQUEST("file_read", .path = path, .limit = 100). For `file_put`, give a `size` of -1. */
#define GUEST_FILE_REQUEST(op, ...) guest_request(op, RECORD_JSON(guest_file, __VA_ARGS__))

RECORD(guest_entry, (BYTES, path, .otherwise_text = ""), (INTEGER, mode), (INTEGER, size),
       (TEXT, owner, .otherwise_text = ""), (TEXT, group, .otherwise_text = ""), (INTEGER, modified),
       (BYTES, target), (JSON, metadata));
/* A line of `folder_watch`. */
RECORD(guest_change, (TEXT, type, .otherwise_text = ""), (BYTES, name), (OPTIONAL(guest_entry), entry));
/* The answer to `file_read` and `file_get`. A `size` of -1 is unknown. */
RECORD(guest_file_part, (BYTES, path), (INTEGER, size, .otherwise = -1, IF_SET), (BOOL, more));
/* The answer to `tree_put` with `keep_going`: the first few errors, and the count of all. */
RECORD(guest_tree_failures, (JSON, failures), (INTEGER, failed, IF_SET));
