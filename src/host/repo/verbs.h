/* The verbs of `hutch repo`. Each takes valid arguments, prints its result, and returns the exit status. */
#pragma once

#include "host/repo/repo.h"

int repo_setup(json_t *arguments);
int repo_run(json_t *arguments);
int repo_token(json_t *arguments);
int repo_refresh(json_t *arguments);
int repo_status(json_t *arguments);
int repo_remove(json_t *arguments);

/* Prints what `repo status` does. */
int repo_show(const struct repo *repo);
