/* The verbs of `hutch repo`. */
#pragma once

#include "host/cmdline/cmdline.h"
#include "host/repo/repo.h"

verb_fn repo_setup, repo_run, repo_token, repo_refresh, repo_status, repo_remove;

/* Prints what `repo status` does. */
int repo_show(const struct repo *repo);
