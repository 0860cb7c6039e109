/* What bounds a workload without a cgroup. docs/sandboxes.md has the reasons for each figure. */
#pragma once

#include "model/options/config.h"

enum {
    OOM_SCORE_FIRST = 1000, /* ahead of every program that has not asked for the same */
    /* Within a limit of memory, a greedy tab must still go before its browser: Chromium gives tabs 300. */
    OOM_SCORE_LIMITED = 500,
    COMMAND_NICE = 10,
};

/* Learns what the machine and the caller have to give. Call it first, outside the sandbox's namespaces. */
void caps_survey(const struct config *config);
/* The most processes and threads, or 0 if --pids limits them. */
int64_t caps_processes(void);
/* So many 32nds of the memory that files and segments, which outlast their processes, have a share in. */
int64_t caps_memory_share(int share);

/*
 * Moves the caller, who is agent with all capabilities, into an IPC namespace whose System V shared memory
 * has this size in all. Returns false, and changes nothing, where the kernel does not allow that.
 */
bool caps_limit_system_v(int64_t bytes);
