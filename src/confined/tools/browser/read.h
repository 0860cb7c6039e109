/* browser_read. */
#pragma once

#include "computer/job.h"

extern const struct tool read_tools[];
