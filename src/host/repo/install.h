/*
 * Showing the host's install of a program to a running sandbox, read-only. It is looked up at each use, so
 * that an upgrade on the host needs no new sandbox.
 */
#pragma once

#include "host/repo/repo.h"

/* Gives the path inside, to be freed, of the program at `on_host`. Only its file or package is shown. */
int install_lend(const struct site *site, const char *on_host, char **inside, struct error *err);
/* The host's node with which that program runs, to be freed. NULL if it needs none, or there is none. */
char *install_node(const char *on_host);
