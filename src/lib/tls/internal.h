/* What context.c takes from the other two files. After a failure, OpenSSL's error queue has the cause. */
#pragma once

#include "lib/tls/tls.h"

#include <openssl/ssl.h>

/* Fails with the first of those errors, and clears them. */
int tls_fail(struct error *err);
/* Takes over both. Without a session, the stream has failed. */
struct stream *tls_stream_create(SSL *session, struct stream *transport);
/* `host` is a valid name or an address. */
X509 *certificate_for_host(const char *host, EVP_PKEY *key, X509 *authority, EVP_PKEY *authority_key);
