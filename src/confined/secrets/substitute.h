/* Putting a secret into a hostile request that arrived within TLS. No I/O. */
#pragma once

#include "lib/http/head.h"
#include "model/network/destination.h"

/*
 * Refuses a request that could take a secret anywhere but to the tunnel's host, or have it sent back.
 * Otherwise leaves it with a Host and a target that is a path, and may make it the connection's last.
 */
int confine_request(struct http_head *request, const struct destination *tunnel, struct error *err);

/*
 * Replaces the first `placeholder` in the first header of that name, looking inside Basic credentials.
 * False if there is none.
 */
bool substitute_secret(struct http_head *request, const char *header, const char *placeholder,
                       const char *value);
/* The base64 in a header's value that has the Basic scheme, or NULL. */
const char *basic_credentials(const char *text);
