/* computer_screenshot. */
#pragma once

#include "computer/job.h"

extern const struct tool screenshot_tools[];

/* Ends a job whose action is done, with {"image": ...}. */
void screenshot_after_action(struct job *job);
