/*
 * What a sandbox serves to browsers, and who may have it. Each served thing is an origin of its own,
 * THING-RANDOM.localhost, since cookies ignore ports. The name says which thing it is, and its random part,
 * the link's token and the cookie are all derived from the secret, so nothing is stored. No I/O here.
 */
#pragma once

#include "confined/gateway/admission.h"
#include "lib/http/confine.h"

/* A thing is a port inside, or this. */
enum {
    SERVED_IDE = 0
};

#define SERVED_TOKEN_PARAMETER "hutch_token"

struct served {
    const struct exposure *exposure;
    const uint8_t *secret;
    size_t secret_size;
};

/* What an admitted request is for. */
struct visit {
    int thing;
    char origin[384]; /* as the browser sees it */
    bool is_public;   /* it came through the reverse proxy */
    bool has_token;   /* the right one, in its query */
};

/* The link, to be freed. */
char *served_url(const struct served *served, int thing);
/* Whether the request's Host has the shape of a served thing's. */
bool served_claims(const struct served *served, const struct http_head *request);
/* Checks the name, the token or cookie, and which page made the request. */
int served_admit(const struct served *served, const struct http_head *request, struct visit *visit,
                 struct error *err);
/* Adds the cookies that stand in for the token. */
void served_grant(const struct served *served, const struct visit *visit, struct http_head *response);

/* served_rewrite.c: how heads change between a browser and a server inside, which is hostile. */

/* Takes out our token and cookies, and makes the request look as if it came to localhost directly. */
void served_rewrite_request(const struct visit *visit, struct http_head *request);
/* Confines it to its origin, limits who may frame it and leads its redirects back through the gateway. */
void served_rewrite_response(const struct exposure *exposure, const struct visit *visit,
                             struct http_head *response);
/* A Location for the same target without the token, which never leaves the origin. To be freed. */
char *served_clean_location(const char *target);
