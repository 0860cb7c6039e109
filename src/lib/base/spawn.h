/* Starting one of Hutch's own long-lived programs. process.h runs the host's. */
#pragma once

#include "lib/base/error.h"

#include <signal.h>

struct spawn {
    const char *program;
    const char *const *argv;
    char *const *env;
    int *fds; /* as for keep_descriptors() */
    int fd_count;
    bool orphan; /* it is nobody's child, or the nearest subreaper's, and leaves the caller nothing to reap */
    int cwd_fd;  /* the folder in which it starts, or 0 for ours */
    const sigset_t *blocked; /* or NULL for no signal */
};

/* The program gets default signals and a session of its own. Returns its id, or for an orphan 0. */
pid_t spawn_program(const struct spawn *spawn, struct error *err);

/* Our variables of those names, and the sanitizers' and the loader's. Free only the vector. */
char **spawn_environment(const char *const *names);

/* Makes fds[i] descriptor i, or closes that for -1, and closes all from `count` on. It overwrites `fds`. */
int keep_descriptors(int *fds, int count);
