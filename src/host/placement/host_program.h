/* Whether a sandbox has a say in which of the host's programs a path leads to. */
#pragma once

#include "model/options/site.h"

/* A workload that can write a folder on the way to a program could lead us, by a link, to any other. */
bool host_program_is_redirectable(const struct site *site, const char *program);

/*
 * A PATH, to be freed, without relative folders, and without those such as .venv/bin where the writable
 * mounts of `site` would let an agent leave `program`.
 */
char *search_path_for(const struct site *site, const char *search_path, const char *program);
