/* The form of the links that a keeper gives out. Its clients check them, as it may have been taken over. */
#pragma once

#include "lib/base/error.h"

/* Through `hutch serve`, the gateway's own routes are under this and the sandbox's handle. */
#define LINK_PREFIX "/link/"

/* Whether that is the path and query of such a link: it has no dots, escapes or quotes. */
bool link_path_is_plain(const char *path);
/* The length of the DNS label that `host` begins with, if a dot follows; or 0. */
size_t link_label_length(const char *host);
/* Refuses all but a web page on loopback, or at the sandbox's `public_url`, which may be NULL. */
int link_check_page(const char *url, const char *public_url, struct error *err);
