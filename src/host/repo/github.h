/* What GitHub expects of a repository's token: the form that makes one, its shape, and its hosts. No I/O. */
#pragma once

#include "host/repo/remote.h"
#include "lib/base/json.h"

#include <time.h>

enum {
    GITHUB_DAYS_MAX = 366
};

/* The filled-in form, to be freed. */
char *github_form_url(const struct remote *remote, int days, time_t now);
/* The permissions that the form is given, a line for each level, to be freed. */
char *github_list_permissions(const char *indent);
/* The token in what was typed or piped, to be freed. No error quotes it. */
int github_parse_token(const char *input, size_t length, char **token, struct error *err);
/* The secret, without its value. `url` is origin's, as it is written in the checkout. */
json_t *github_define_secret(const struct remote *remote, const char *url);
