/*
 * What a remote caller may have. The key opens sandboxes, and not the host: what reaches the host needs the
 * operator's leave, also when it comes by way of a sandbox that the operator made.
 */
#pragma once

#include "model/operations/operations.h"

/* Checks a caller's valid arguments, then adds the operator's defaults and our own marks to them. */
int policy_apply(const struct operation *operation, json_t *arguments, struct error *err);
/* Whether callers may use this sandbox, beyond seeing that it exists. True of one that does not. */
int policy_check_sandbox(const char *name, struct error *err);

/* allowances.c: checks and resolves the operator's --allow- options, once. */
int allowances_load(struct error *err);
/* Whether callers may have one value of a parameter, as they give it or as it is stored. */
bool allowances_admit(const struct param *param, const json_t *value);
