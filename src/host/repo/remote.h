/* Which repository a git remote names. No I/O. */
#pragma once

#include "lib/base/error.h"

/* Zero-initialise it. The host is in lower case; owner and name are as written, without ".git". */
struct remote {
    char host[256], owner[101], name[101];
    int https_port; /* if the URL is an https one that has a port other than 443; else 0 */
};

/* No error quotes the URL, which may hold a token. */
int remote_parse(const char *url, struct remote *remote, struct error *err);
/* HOST/OWNER/NAME in lower case, and ai-SLUG-DIGEST. To be freed. */
char *remote_label(const struct remote *remote);
char *remote_sandbox_name(const struct remote *remote);
