/* Whole files, folders and unix sockets, with blocking calls. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <sys/types.h>

/* Retries short writes. Returns -1 with errno set. */
int write_all(int fd, const void *data, size_t length);

/* Appends at most `limit` bytes, up to the end, to `out`. `what` names the source in an error. */
int read_all(int fd, const char *what, size_t limit, struct buf *out, struct error *err);
/* Appends a file of at most `limit` bytes to `out`. */
int file_read(int dir_fd, const char *path, size_t limit, struct buf *out, struct error *err);
/* Writes a 0600 file and renames it into place. `durable` makes it survive a power cut too. */
int file_replace(int dir_fd, const char *name, const void *data, size_t length, bool durable,
                 struct error *err);
/* Deletes such a file, in a way that survives a power cut. A missing one is ERR_NOT_FOUND. */
int file_remove(int dir_fd, const char *name, struct error *err);
/*
 * Deletes what killed callers of file_replace() left in a folder that holds only Hutch's files. The two above
 * do so for their one file, as the user may keep others beside it.
 */
void clear_dead_drafts(int dir_fd, const char *folder);

/* Makes the next blocking call, such as for a lock, fail with EINTR after this long. alarm(0) ends it. */
void interrupt_after(unsigned seconds);

/* Raises the soft limit on open files to the hard one. */
void raise_file_limit(void);

/* A folder's names but "." and "..", sorted, for strv_free(). On failure, -1 with errno and an empty list. */
int list_names(int dir_fd, const char *path, char ***names);
/* Creates a folder and its missing parents. */
int make_folders(int dir_fd, const char *path, mode_t mode, struct error *err);
/*
 * Deletes a file or tree, if it exists, whatever its depth and the modes of its folders. Follows no link
 * and enters no other mount. Nothing may be changing the tree meanwhile.
 */
int remove_tree(int dir_fd, const char *name, struct error *err);

/* Stream sockets named relative to a folder, so that its path may be of any length. Return a descriptor. */
int unix_listen(int dir_fd, const char *name, struct error *err);
/* Never blocks: a full backlog is an error. The descriptor is non-blocking. */
int unix_connect(int dir_fd, const char *name, struct error *err);

/* PREFIX/`relative`, where the running program lies in PREFIX/bin or PREFIX/libexec/hutch. To be freed. */
char *install_path(const char *relative);
/* file_read() of such a path, which is one of Hutch's own scripts, pages or templates. */
int install_read(const char *relative, struct buf *out, struct error *err);
/*
 * The path of our program for a machine such as "aarch64", which may be hostile. To be freed. This
 * architecture's are in libexec/hutch, and others' in libexec/hutch/MACHINE.
 */
char *machine_program(const char *machine, const char *name, struct error *err);
