/* How heads change between a browser and a server inside, which is hostile. No I/O here. */
#pragma once

#include "confined/gateway/ports/served.h"

/* Takes out our token and cookies, and makes the request look as if it came to localhost directly. */
void served_rewrite_request(const struct visit *visit, struct http_head *request);
/* Confines it to its origin, limits who may frame it and leads its redirects back through the gateway. */
void served_rewrite_response(const struct exposure *exposure, const struct visit *visit,
                             struct http_head *response);
/* A Location for the same target without the token, which never leaves the origin. To be freed. */
char *served_clean_location(const char *target);
