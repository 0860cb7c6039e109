/* The values of --memory, --cpus and --pids as people type them. Each gives the number that is stored. */
#pragma once

#include "lib/base/json.h"

/* "512M", "1.5g", "2GB", "2GiB" or bytes. Units are powers of 1,024. */
int limit_parse_memory(const char *text, json_t **bytes, struct error *err);
/* "2" or "0.5", rounded to thousandths. */
int limit_parse_cpus(const char *text, json_t **cpus, struct error *err);
int limit_parse_pids(const char *text, json_t **count, struct error *err);
