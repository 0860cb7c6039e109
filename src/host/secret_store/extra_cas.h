/* The certificates that the host trusts: the system's bundle, and those that the user's variables add. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/*
 * Appends each certificate in PEM `text` that neither `out` nor `known` has, in a canonical form. All else
 * in the text is left behind, keys above all. No I/O.
 */
void pem_add_certificates(const char *text, size_t length, const char *known, struct buf *out);

/* These append PEM. */
void cas_of_system(struct buf *out);
/* OpenSSL's default store, which SSL_CERT_FILE and SSL_CERT_DIR replace, for a process that opens no file. */
void cas_for_servers(struct buf *out);
/*
 * Touches no file unless a variable names one. One that is there but is unreadable or too large is an error,
 * after which `out` has the others.
 */
int cas_read_of_user(struct buf *out, struct error *err);
/* The path of the system's bundle if the user's variable names that, and else NULL. */
const char *cas_system_bundle_in(const char *variable);
