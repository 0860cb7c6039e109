/* `hutch-guest bridge NAME`, which the workload runs in place of a command of the host. */
#pragma once

/* Returns that command's exit status, or 125. */
int bridge_call(const char *name);
