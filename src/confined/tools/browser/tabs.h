/* browser_navigate and browser_tabs. */
#pragma once

#include "computer/job.h"

extern const struct tool tabs_tools[];
