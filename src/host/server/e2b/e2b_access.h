/* E2B sandboxes' ids, and what opens them. It all follows from the key, so it survives a restart. */
#pragma once

#include "lib/http/server.h"
#include "lib/http/token.h"

/* "e2b", the time and a random part, so that ids sort by age. It is the sandbox's name. To be freed. */
char *e2b_new_id(void);
bool e2b_is_id(const char *name);
/* When an id was made, in milliseconds since 1970. */
int64_t e2b_id_time(const char *id);

/* A sandbox's access token. */
struct token e2b_token(const char *sandbox);
/* The sandbox whose token, or whose signature for /files, the request has. To be freed. NULL means `err`. */
char *e2b_admit(const struct http_head *request, struct error *err);

/* e2b_ports.c: the DOMAIN of PORT-ID.DOMAIN, to be freed. Other users can see an id, so this is a secret. */
char *e2b_domain(const struct http_head *request, const char *sandbox);
