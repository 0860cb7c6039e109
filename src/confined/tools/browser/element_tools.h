/* browser_click, browser_fill and browser_upload. */
#pragma once

#include "confined/tools/core/job.h"

extern const struct tool element_tools[];
