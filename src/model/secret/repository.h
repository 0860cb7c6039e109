/* A secret that is for one git repository. No I/O. */
#pragma once

#include "lib/base/record.h"

// clang-format off
RECORD(secret_repository,
    (TEXT, host),                                      /* the git host, in lower case */
    (TEXT, authority, .otherwise_text = "github.com"), /* that, with its https port unless it is 443 */
    (TEXT, path, .otherwise_text = "/"),               /* "/OWNER/NAME" */
    (BOOL, has_api),   /* the git host also serves the API, as GitHub Enterprise Server does */
    (JSON, rewrites)); /* {beginning of a URL: what git inside is to use instead} */
// clang-format on

/*
 * Whether a request for the hostile `target`, at one of the secret's hosts, may carry it. On the git host,
 * only targets that every server reads alike do. With `repository` NULL, all do.
 */
bool repository_admits(const struct secret_repository *repository, const char *host, const char *target);
