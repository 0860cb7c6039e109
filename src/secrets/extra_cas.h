/* The certificates that the host trusts: the system's bundle, and those that the user's variables add. */
#pragma once

#include "base/buf.h"

/*
 * Appends each certificate in PEM `text` that neither `out` nor `known` has, in a canonical form. All else
 * in the text is left behind, keys above all. No I/O.
 */
void pem_add_certificates(const char *text, size_t length, const char *known, struct buf *out);

/* Both append PEM. The second touches no file unless a variable names one that is not the system's. */
void cas_of_system(struct buf *out);
void cas_of_user(struct buf *out);
/* The path of the system's bundle if the user's variable names that, and else NULL. */
const char *cas_system_bundle_in(const char *variable);
