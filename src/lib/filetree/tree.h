/*
 * A file or a tree as a byte stream, for `hutch cp`. Both the CLI and the guest's workers pack and unpack.
 * docs/protocol.md has the format. File operations block; moving the bytes is the caller's job.
 */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    TREE_DEPTH_MAX = 512,     /* folders within folders; each holds a descriptor */
    TREE_BUFFER_MIN = 8 << 10 /* any record fits */
};

/* What has been packed or unpacked so far. The caller owns it and zero-initialises it. */
struct tree_tally {
    uint64_t files; /* and links */
    uint64_t bytes;
    uint64_t skipped;
    uint64_t total_bytes; /* known only when the source is one file, else 0 */
    /* Optional: told of each entry that cannot be copied. `path` may be hostile; `what` is "a socket". */
    void (*on_skip)(void *context, const char *path, const char *what);
    /* Optional, for an unpacker: it goes on past each entry that either side fails on, and tells of it here.
     */
    void (*on_failure)(void *context, const struct error *why);
    void *context;
};

/* /home/agent and /workspace, unless an adopted guest has set those that it found. */
extern struct tree_places {
    const char *home, *workspace;
} tree_places;
/* The absolute form of a sandbox path: relative ones start at the workspace, `~` is the home. To be freed. */
char *tree_sandbox_path(const char *path);
/* The name that a copy of `source` gets inside a folder, to be freed. NULL if it means contents: "a/.". */
char *tree_source_name(const char *source);

/*
 * Follows `source` if it is a link, and no link below it. A file that grows is copied up to its size when
 * it was opened, one that shrinks is an error, and one whose size is 0, as in /proc, is read to its end.
 */
struct packer;
int packer_create(const char *source, struct tree_tally *tally, struct packer **packer, struct error *err);
/* An entry below the top that cannot be read is then left out, and the stream says why. */
void packer_keep_going(struct packer *packer);
/* Passes over an entry and all below it, without a word. `path` is the source, continued. */
void packer_leave_out(struct packer *packer, const char *path);
/* Fills a buffer of at least TREE_BUFFER_MIN bytes. Returns the count, 0 after the end, or -1. */
ssize_t packer_read(struct packer *packer, char *buffer, size_t capacity, struct error *err);
void packer_destroy(struct packer *packer);

/*
 * Unpacks a hostile stream. If `destination` is a folder or ends in a slash, the copy goes inside it as
 * `name`; otherwise, or if `name` is NULL, it becomes `destination`. Nothing is touched before the first
 * record. Links are followed only on the way to `destination`, and each file appears whole or not at all.
 */
struct unpacker;
struct unpacker *unpacker_create(const char *destination, const char *name, struct tree_tally *tally);
/* Mode bits that no file or folder gets, beside setuid and setgid. */
void unpacker_withhold(struct unpacker *unpacker, unsigned mode_bits);
/* Takes all the bytes, however the stream is cut up. After a failure, only destroy it. */
int unpacker_write(struct unpacker *unpacker, const char *data, size_t length, struct error *err);
/* The stream's last record has come, and everything is written. */
bool unpacker_finished(const struct unpacker *unpacker);
/* Discards a half-written file. Both destructors accept NULL. */
void unpacker_destroy(struct unpacker *unpacker);
