/* What the operator's --allow- options let callers have. */
#pragma once

#include "model/operations/operations.h"

/* Checks and resolves those options, once. */
int allowances_load(struct error *err);
/* Whether callers may have one value of a parameter, as they give it or as it is stored. */
bool allowances_admit(const struct param *param, const json_t *value);
