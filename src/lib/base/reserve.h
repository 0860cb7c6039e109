/*
 * Room set aside for a stored JSON file that must be changeable on a full disk. It is a second file,
 * NAME.reserve, which is overwritten in place and then trades names with the first. So no block is ever
 * given back, for whatever fills the disk to take. One process at a time may write such a file.
 */
#pragma once

#include "lib/base/json.h"

/* Sets aside room for the file as it is now, if there is one, and 16 KiB more. Cheap if that is done. */
int reserve_room(int dir_fd, const char *name, struct error *err);
/* json_write_file(), which falls back on that room when the disk or the quota is full. */
int reserve_write_json(int dir_fd, const char *name, const json_t *object, bool durable, struct error *err);
