/* Reads a tar, perhaps compressed, and refuses one that does not end or that expands beyond reason. */
#pragma once

#include "host/image/blob.h"
#include "lib/base/buf.h"

#include <archive.h>
#include <archive_entry.h>

#define WHITEOUT ".wh."
#define OPAQUE_MARK ".wh..wh..opq"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_OTHER /* xz or bzip2, which OCI does not allow in layers */
};

enum compression compression_of(int fd);

struct tar_reader;
/*
 * Starts from the beginning of `fd`, a regular file that stays borrowed. `*position` is kept at how much of
 * the file has been read. With `hashed`, tar_finish() can give a digest.
 */
struct tar_reader *tar_open(int fd, bool hashed, _Atomic uint64_t *position, struct error *err);
/* The same for a pipe or device, from where it stands. `copy`, unless NULL, gets each byte as it is read. */
struct tar_reader *tar_open_stream(int fd, struct blob_writer *copy, bool hashed, _Atomic uint64_t *position,
                                   struct error *err);
void tar_close(struct tar_reader **reader);
#define AUTO_TAR __attribute__((cleanup(tar_close)))

/* These return 1, or 0 at the end, or -1. What they give lasts until the next call. */
int tar_next(struct tar_reader *reader, struct archive_entry **entry, struct error *err);
/* The entry's content. Offsets jump over the holes of a sparse file. */
int tar_data(struct tar_reader *reader, const void **data, size_t *length, int64_t *offset,
             struct error *err);
/* Instead of those two: the uncompressed bytes of the tar itself. */
int tar_bytes(struct tar_reader *reader, const void **data, size_t *length, struct error *err);
/* Reads what follows the last entry, checksums included, and gives the digest of the uncompressed tar. */
int tar_finish(struct tar_reader *reader, char digest[DIGEST_SIZE], struct error *err);

/* About what the entry takes once it is unpacked. */
uint64_t tar_disk_size(struct archive_entry *entry);

/*
 * Sets `clean` to an entry's path without empty and "." components, so the root is "". Refuses "..", and a
 * path that the kernel would not take.
 */
int tar_clean_path(const char *path, struct buf *clean, struct error *err);
