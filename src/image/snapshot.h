/* The verbs that copy a sandbox. They return the exit status. */
#pragma once

#include <jansson.h>

int verb_snapshot(json_t *arguments);
int verb_fork(json_t *arguments);
