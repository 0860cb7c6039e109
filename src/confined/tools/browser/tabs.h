/* browser_navigate and browser_tabs. */
#pragma once

#include "confined/tools/core/job.h"

extern const struct tool tabs_tools[];
