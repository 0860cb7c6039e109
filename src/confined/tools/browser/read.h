/* browser_read. */
#pragma once

#include "confined/tools/core/job.h"

extern const struct tool read_tools[];
