/* Putting a file or link into a folder in one step, so that a reader sees the old one or the new one. */
#pragma once

#include <sys/types.h>

/*
 * A file being written. It has no name where the filesystem allows that, so even SIGKILL leaves nothing.
 * These functions take single names, follow no link, and return -1 with errno set.
 */
struct draft {
    int dir_fd; /* borrowed */
    int fd;     /* -1 when there is no draft */
    char temporary[32];
};

int draft_open(struct draft *draft, int dir_fd);
/* Replaces any file or link of that name. */
int draft_publish(struct draft *draft, const char *name);
/* Fails with EEXIST instead. */
int draft_publish_new(struct draft *draft, const char *name);
/* Does nothing to a draft that was published. */
void draft_discard(struct draft *draft);

/* Creates a symbolic link, replacing any file or link of that name. */
int draft_publish_link(int dir_fd, const char *name, const char *target);
