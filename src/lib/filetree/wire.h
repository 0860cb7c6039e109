/* The records of a tree stream, shared by the packer and the unpacker. */
#pragma once

#include <stdint.h>

enum record_kind {
    RECORD_FOLDER = 1, /* entries follow, then LEAVE */
    RECORD_FILE,       /* DATA follows, then LEAVE. `size` is the most that will come, or 0 if unknown */
    RECORD_DATA,       /* `size` bytes follow */
    RECORD_LEAVE,
    RECORD_LINK,    /* a target of `size` bytes follows the name */
    RECORD_SKIPPED, /* `mode` has the entry's type, or 0 if it vanished */
    RECORD_END,
    /* A message of `size` bytes follows, and `mode` is its error_code. Within a file, that is dropped. */
    RECORD_FAILED,
};

/* On the wire, little-endian, and followed by the name. The top entry has none. */
struct tree_record {
    uint8_t kind, name_length;
    uint16_t mode;
    uint32_t mtime_nanoseconds;
    int64_t mtime_seconds;
    uint64_t size;
};

/* Converts between the wire's byte order and ours, either way. */
struct tree_record tree_record_swap(struct tree_record record);

struct tree_tally;
void tree_count_skipped(struct tree_tally *tally, const char *path, unsigned mode);
