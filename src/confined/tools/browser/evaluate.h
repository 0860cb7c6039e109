/* browser_evaluate. */
#pragma once

#include "confined/tools/core/job.h"

extern const struct tool evaluate_tools[];
