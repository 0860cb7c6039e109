/*
 * Where browsers reach the gateway, who may use it, and who may put its pages in a frame. Loopback proves
 * nothing: other users and web pages can connect too.
 */
#pragma once

#include "lib/http/head.h"
#include "lib/http/token.h"

struct exposure {
    int port;                    /* the gateway's own, on 127.0.0.1 */
    const char *public_host;     /* HOST[:PORT] of a reverse proxy that speaks HTTPS, or NULL */
    const char *frame_ancestors; /* the allowed origins, with spaces between them, or NULL; never freed */
    const char *handle;          /* for a visit through `hutch serve`, what that calls the sandbox; or NULL */
};

/* One that has its own host and handle, until it is finished. */
struct exposure exposure_copy(const struct exposure *exposure);
void exposure_finish(struct exposure *exposure);
/* Whether a Host header names the reverse proxy. */
bool exposure_is_public_host(const struct exposure *exposure, const char *host);
/*
 * For a page of ours: only allowed origins and the server's dashboard may frame it, and its URL, which has a
 * token, goes to nobody.
 */
void exposure_add_page_headers(const struct exposure *exposure, struct http_head *response);

/*
 * Refuses a request that a web page made, or that came by a name other than loopback's, as it does after
 * DNS rebinding. Any port will do, as the gateway's may have been forwarded. Through `hutch serve`, so will
 * the name that it has TLS for.
 */
int admission_check_source(const struct exposure *exposure, const struct http_head *request,
                           struct error *err);
/*
 * The same for our own pages and their WebSockets. A link may be followed from anywhere, the reverse proxy's
 * name will do too, and the only Origin allowed is the page's own.
 */
int admission_check_page_source(const struct exposure *exposure, const struct http_head *request,
                                struct error *err);
