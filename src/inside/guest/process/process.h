/* A program of the workload with the tree of all that it starts, as PID 1 sees it. */
#pragma once

#include "inside/guest/process/program.h"

#include <sys/types.h>

struct process;

struct process_exit {
    const struct error *failure; /* set if the program never ran */
    int exit_code;               /* as a shell gives it; after a failure, 0 unless the exec itself failed */
    int status;                  /* the wait status, if it ran */
    bool out_of_memory;
};

/* Each comes at most once, in this order, and may release the process. Only `exited` is required. */
struct process_events {
    void (*started)(void *context, pid_t pid);
    void (*exited)(void *context, const struct process_exit *exit);
    void (*gone)(void *context); /* nothing is left of the tree */
};

/* `stdio` stays the caller's. With -1 as its first, the program reads /dev/null. */
struct process *process_launch(const struct program *program, const int stdio[3],
                               const struct process_events *events, void *context, struct error *err);
/* The same with no input, and with all its output on a pipe, whose reading end is then the caller's. */
struct process *process_launch_piped(const struct program *program, int *output,
                                     const struct process_events *events, void *context, struct error *err);
/* To the program's process group. */
void process_signal(struct process *process, int signal_number);
/* Ends the whole tree: TERM, a short grace, then KILL. `gone` follows within a deadline. */
void process_end(struct process *process);
/* Makes that grace this long. The names of the processes that outlast it are added to the array `ended`. */
void process_allow_grace(struct process *process, int64_t milliseconds, json_t *ended);
/* No more events come. What is left of the tree lives on, unless it is being ended. Accepts NULL. */
void process_release(struct process *process);

/* A close-on-exec pipe that any user inside can reopen, as /dev/stdout for one. */
int process_pipe(int *read_end, int *write_end, struct error *err);
