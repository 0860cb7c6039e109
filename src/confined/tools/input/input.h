/* The input tools, and input as a step of another tool. */
#pragma once

#include "confined/tools/core/job.h"
#include "confined/tools/input/events.h"

/*
 * Each is one wait of a TOOL_INPUT job, and fails the job if it fails. They act on the active tab, whatever
 * the screen is, and carry the keys that are held. A point is in CSS pixels of the tab's viewport.
 */
void input_move_in_tab(struct job *job, double x, double y, job_step *next);
void input_click_in_tab(struct job *job, double x, double y, job_step *next);
