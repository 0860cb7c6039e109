/* Putting a secret into a hostile request that arrived within TLS. No I/O. */
#pragma once

#include "lib/http/head.h"

/*
 * Replaces the first `placeholder` in the first header of that name, looking inside Basic credentials.
 * False if there is none.
 */
bool substitute_secret(struct http_head *request, const char *header, const char *placeholder,
                       const char *value);
