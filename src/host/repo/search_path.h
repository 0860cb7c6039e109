/* Where the host may look for a program that it runs as the user. */
#pragma once

#include "model/options/site.h"

/*
 * A PATH, to be freed, without relative folders, and without those such as .venv/bin where the writable
 * mounts of `site` would let an agent leave `program`.
 */
char *search_path_for(const struct site *site, const char *search_path, const char *program);
