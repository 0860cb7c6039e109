/* Paths and queries of request targets. No I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

/* Appends `text` percent-decoded. False if it has a malformed escape, which stays as it is. */
bool url_unescape(const char *text, struct buf *out);
/* Percent-decoded, to be freed. NULL if an escape is malformed or gives NUL. In a query, "+" is a space. */
char *url_decode(const char *text, size_t length, bool in_query);
/* The first value of a parameter in a target's query, to be freed; or NULL. */
char *url_query(const char *target, const char *name);
/* All of them, as an array of [name, value]; NULL if the query is malformed. */
json_t *url_query_pairs(const char *target);
/*
 * Matches a target's path against a pattern such as "/a/{name}/b", where "{name}" takes one segment and a
 * final "{name+}" the rest. Returns an object of those values, decoded, or NULL.
 */
json_t *url_match(const char *pattern, const char *target);
