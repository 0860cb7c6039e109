/*
 * Reading the files that a local sandbox has of its own, for a snapshot or a fork: its home and workspace, or
 * the upper folder of its overlay. They are hostile, and may change meanwhile. No link is followed and no
 * mount entered. Sockets, browser profiles and the database of trusted CAs are left out.
 */
#pragma once

#include "inside/isolation/ids.h"
#include "model/options/site.h"

#include <sys/stat.h>

/* A folder, file, symbolic link, named pipe or, as a character device, overlayfs's mark of a deletion. */
struct walk_entry {
    const char *path;   /* as the sandbox sees it, without the first slash; empty for its root */
    const char *stored; /* relative to the sandbox's local folder */
    struct stat info;
    int fd;                         /* a folder or a file, open for reading; else -1 */
    const char *target;             /* of a symbolic link */
    const struct walk_entry *first; /* of a hard link: the earlier name, with only `path` and `stored` */
    bool opaque;                    /* a folder that hides what the image has there */
};

struct walk_visitor {
    int (*visit)(void *context, const struct walk_entry *entry, struct error *err);
    /* Optional: a folder again, after its contents. */
    int (*leave)(void *context, const struct walk_entry *folder, struct error *err);
    void *context;
};

/* The ids that own the sandbox's files. */
int walk_ids(const struct site *site, struct ids *ids, struct error *err);
/* Call it under ids_run(). Names come sorted, and a folder before its contents. It shows progress. */
int walk_sandbox(const struct site *site, const struct walk_visitor *visitor, struct error *err);

/* A run of a file's bytes that is not a hole. Zero-initialise it. */
struct extent {
    off_t start, end;
};

/* Moves on to the next one within the file's size. Returns 1, 0 after the last, or -1. */
int walk_next_extent(const struct walk_entry *file, struct extent *extent, struct error *err);
/* The error for a file that ended before its size. */
int walk_fail_changed(struct error *err);
