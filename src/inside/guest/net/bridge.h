/* `hutch-guest bridge NAME`, which the workload runs: a stand-in for a command that the keeper runs outside.
 */
#pragma once

/* Returns that command's exit status, or 125. */
int bridge_call(const char *name);
