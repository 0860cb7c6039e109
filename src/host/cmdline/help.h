/* Help, from the operation table. */
#pragma once

#include "model/operations/operations.h"

#include <stdio.h>

/* All commands, or those whose first word is `family`. */
void help_overview(FILE *out, const char *family);
void help_command(FILE *out, const struct operation *operation);

/* "hutch rm NAME [OPTIONS]" and "-o, --output FILE". To be freed. */
char *help_synopsis(const struct operation *operation);
char *help_param_synopsis(const struct param *param);
