/* What context.c gives stream_tls.c. */
#pragma once

#include "lib/tls/tls.h"

#include <openssl/ssl.h>

/* Fails with the first of OpenSSL's errors, and clears them. */
int tls_fail(struct error *err);
/* As for tls_accept() and tls_connect(). NULL on a failure. */
SSL *tls_session_accept(struct tls_context *context, const char *host);
SSL *tls_session_connect(struct tls_context *context, const char *host);
