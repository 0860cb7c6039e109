/*
 * The process between PID 1 and a program. As a subreaper it stays the ancestor of all that the program
 * starts, however that detaches itself, and it exits with status 0 when the last of them has gone.
 */
#pragma once

#include "inside/guest/process/program.h"

enum {
    SUBREAPER_REPORT_FD = 3
};

/* Each crosses the report pipe in one write. */
struct subreaper_report {
    enum {
        SUBREAPER_FORKED,  /* `value` is the program's pid. Sent before the workload can interfere */
        SUBREAPER_STARTED, /* the exec succeeded */
        SUBREAPER_FAILED,  /* `value` is 126 or 127 if the exec failed, and 0 if something before it did */
        SUBREAPER_EXITED,  /* `value` is the wait status */
    } kind;
    int value;
    struct error err;
};

/* For a child of child_fork(). Descriptors 0-2 go to the program; without a 0, it gets /dev/null. */
_Noreturn void subreaper_run(const struct program *program);
