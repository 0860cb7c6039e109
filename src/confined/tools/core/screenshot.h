/* computer_screenshot. */
#pragma once

#include "computer/frame.h"
#include "computer/job.h"

extern const struct tool screenshot_tools[];

/* Ends a job whose action is done, with {"image": ...}. */
void screenshot_after_action(struct job *job);
/* The same, with a picture of this frame in place of the whole screen. */
void screenshot_of_frame(struct job *job, const struct frame *frame);
