/* Putting back the folders and files that Hutch relies on, after the workload has deleted or locked them. */
#pragma once

/* From now on the file at `path` is put back with this text, whenever it is missing. */
void repair_keep_file(const char *path, const char *text);

/*
 * For a new child of PID 1, before it is confined. It deletes nothing. What it cannot repair shows in the
 * error of the work that needed it.
 */
void repair_all(void);
