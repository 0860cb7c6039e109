/* browser_evaluate. */
#pragma once

#include "computer/job.h"

extern const struct tool evaluate_tools[];

/* The words for the "exceptionDetails" of the Runtime domain, borrowed from them. */
const char *exception_text(const json_t *details);
