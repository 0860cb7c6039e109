/*
 * A secret that is for one git repository. Its "repository" is:
 *   host       the git host, in lower case
 *   authority  that, with its https port unless it is 443
 *   path       "/OWNER/NAME"
 *   has_api    whether the git host also serves the API, as GitHub Enterprise Server does
 *   rewrites   {beginning of a URL: what git inside is to use instead}
 * No I/O.
 */
#pragma once

#include "lib/base/json.h"

/*
 * Whether a request for the hostile `target`, at one of the secret's hosts, may carry it. On the git host,
 * only targets that every server reads alike do. With `repository` NULL, all do.
 */
bool repository_admits(const json_t *repository, const char *host, const char *target);
