/* Keeping a hostile web server, for which we are the proxy, within its own origin. No I/O here. */
#pragma once

#include "lib/base/buf.h"
#include "lib/http/head.h"

/* What the names of our own cookies begin with. That server may neither see nor set them. */
#define HTTP_ACCESS_COOKIE "hutch_access"

void http_remove_access_cookies(struct http_head *request);
void http_confine_response(struct http_head *response);
/* Appends the list's items but for the unwanted ones. Returns whether any was kept. */
bool http_append_items(struct buf *out, const char *list, const char *separator,
                       bool (*is_unwanted)(const char *item));
