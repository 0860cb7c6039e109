/* browser_evaluate. */
#pragma once

#include "computer/job.h"

extern const struct tool evaluate_tools[];
