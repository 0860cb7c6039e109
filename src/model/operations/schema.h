/* The operation table as JSON Schema. */
#pragma once

#include "model/operations/operations.h"

/* The schema of an operation's arguments. */
json_t *schema_of_operation(const struct operation *operation);
json_t *schema_of_param(const struct param *param);
