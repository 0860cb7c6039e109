/* Where browsers reach the gateway, and who may put its pages in a frame. */
#pragma once

#include "lib/http/head.h"
#include "model/options/config.h"

struct exposure {
    int port;                /* the gateway's own, on 127.0.0.1 */
    char *public_origin;     /* https://HOST[:PORT] of a reverse proxy, or NULL */
    const char *public_host; /* the part of that after the scheme */
    char *frame_ancestors;   /* the allowed origins, with spaces between them, or NULL */
    char *handle;            /* for a visit through `hutch serve`, what that calls the sandbox; or NULL */
};

/* From the sandbox's configuration. */
void exposure_init(struct exposure *exposure, int port, const struct config *config);
/* For one visit through `hutch serve`, whose address replaces the sandbox's. `https_host` may be NULL. */
struct exposure exposure_through_server(const struct exposure *own, const char *handle,
                                        const char *https_host);
struct exposure exposure_copy(const struct exposure *exposure);
void exposure_finish(struct exposure *exposure);

/* What the printed URLs of our own pages begin with, without a final slash. To be freed. */
char *exposure_origin(const struct exposure *exposure);
/* Whether a Host header names the reverse proxy. */
bool exposure_is_public_host(const struct exposure *exposure, const char *host);

/*
 * For a page of ours: only allowed origins and the server's dashboard may frame it, and its URL, which has a
 * token, goes to nobody.
 */
void exposure_add_page_headers(const struct exposure *exposure, struct http_head *response);
