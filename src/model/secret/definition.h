/* What makes a secret: its value, and the hosts, variables and header that it is for. No I/O. */
#pragma once

#include "model/network/destination.h"
#include "model/secret/repository.h"

enum {
    SECRET_VALUE_MAX = 16 << 10
};

// clang-format off
RECORD(secret,
    (INTEGER, version, .omit_default = true),
    (INTEGER, stored_at, .omit_default = true), /* seconds since 1970 */
    (STRV, hosts, .required = true),            /* HOST for any port, or HOST:PORT */
    (STRV, env, .required = true),
    (TEXT, header, .required = true),
    (OPTIONAL(secret_repository), repository),
    (BYTES, value));
// clang-format on

/*
 * Checks the hosts, variables and header that the user gave in `secret`. What is NULL there is borrowed from
 * `earlier`, and then from the built-in secret of that id. A repository is kept.
 */
int secret_define(const char *id, struct secret *secret, const struct secret *earlier, struct error *err);
/* The value in what was typed or piped, to be freed. No error quotes it. */
int secret_parse_value(const char *input, size_t length, char **value, struct error *err);
bool secret_is_for(const struct secret *secret, const struct destination *destination);
/* The same for any port of its host. */
bool secret_is_for_host(const struct secret *secret, const struct destination *destination);
