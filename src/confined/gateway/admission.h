/* Who may use the gateway. Loopback proves nothing: other users and web pages can connect too. */
#pragma once

#include "confined/gateway/exposure.h"
#include "lib/http/token.h"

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
