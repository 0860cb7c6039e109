/* What a computer file or a kit may ask for without --trust, given that an agent may have written it. */
#pragma once

#include "model/operations/operations.h"

/* Fails with denied unless the row lets files give `value`, as typed. The caller adds the line and a hint. */
int trust_check_file(const struct param *param, const char *value, struct error *err);
/*
 * A rule that passes could still name a host whose DNS leads inward, so the caller also lists it under
 * "public_only". A malformed rule passes, to be refused for what it is.
 */
bool is_public_rule(const char *value);
