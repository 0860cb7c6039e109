/* Making a sandbox's CA and the certificates under it. On failure, OpenSSL's error queue has the cause. */
#pragma once

#include <openssl/x509.h>

EVP_PKEY *key_create(void);
X509 *certificate_for_authority(const char *name, EVP_PKEY *key);
/* `host` is a valid name or an address. */
X509 *certificate_for_host(const char *host, EVP_PKEY *key, X509 *authority, EVP_PKEY *authority_key);
