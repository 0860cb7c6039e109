/* computer_screenshot. */
#pragma once

#include "confined/tools/core/job.h"
#include "confined/tools/core/screen_area.h"

/* Ends a job whose action is done, with {"image": ...}. */
void screenshot_after_action(struct job *job);
/* The same, with a picture of this area in place of the whole screen. */
void screenshot_of_area(struct job *job, const struct screen_area *area);
