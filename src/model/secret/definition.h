/* What makes a secret: its value, and the hosts, variables and header that it is for. No I/O. */
#pragma once

#include "lib/base/json.h"
#include "model/network/destination.h"

enum {
    SECRET_VALUE_MAX = 16 << 10
};

/*
 * {"hosts", "env", "header"}, from the options "host", "env" and "header". What they leave out comes from
 * `earlier`, which may be NULL, and then from the built-in secret of that id. A "repository"
 * (model/secret/repository.h) is kept.
 */
int secret_define(const char *id, const json_t *options, const json_t *earlier, json_t **definition,
                  struct error *err);
/* The value in what was typed or piped, to be freed. No error quotes it. */
int secret_parse_value(const char *input, size_t length, char **value, struct error *err);
bool secret_covers(const json_t *secret, const struct destination *destination);
/* The same for any port of its host. */
bool secret_covers_host(const json_t *secret, const struct destination *destination);
