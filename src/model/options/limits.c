/* The values of --memory, --cpus and --pids as people type them. Each gives the number that is stored. */
#include "model/options/options.h"

#include "lib/base/text.h"

#include <ctype.h>

enum {
    MEMORY_MIN = 32 << 20, /* a shell and a few commands */
    CPUS_MAX = 8192,
    PIDS_MAX = 4 << 20,
};
#define MEMORY_MAX 0x1p50

/* Digits with at most one point, and none of strtod()'s other forms. Returns what follows, or NULL. */
static const char *parse_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

/* 0 for what is not a unit. */
static double unit_size(const char *unit)
{
    static const char letters[] = "kmgt";
    if (!*unit || strcasecmp(unit, "b") == 0)
        return 1;
    const char *letter = strchr(letters, tolower((unsigned char)*unit++));
    unit += tolower((unsigned char)*unit) == 'i';
    if (!letter || (*unit && strcasecmp(unit, "b") != 0))
        return 0;
    return (double)(1LL << (10 * (letter - letters + 1)));
}

int limit_parse_memory(const char *text, json_t **bytes, struct error *err)
{
    double number;
    const char *unit = parse_decimal(text, &number);
    double size = unit ? number * unit_size(unit + (*unit == ' ')) : 0;
    if (!(size >= MEMORY_MIN && size <= MEMORY_MAX)) {
        fail(err, ERR_INVALID_ARGUMENT, "expected a size from 32M to 1024T");
        return error_hint(err, "write it like 512M or 2G");
    }
    *bytes = json_integer((json_int_t)size);
    return 0;
}

int limit_parse_cpus(const char *text, json_t **cpus, struct error *err)
{
    double number;
    const char *rest = parse_decimal(text, &number);
    if (!rest || *rest || number < 0.01 || number > CPUS_MAX) {
        fail(err, ERR_INVALID_ARGUMENT, "expected a number from 0.01 to %d", CPUS_MAX);
        return error_hint(err, "write it like 2 or 0.5");
    }
    *cpus = json_real((double)(int64_t)(number * 1000 + 0.5) / 1000);
    return 0;
}

int limit_parse_pids(const char *text, json_t **count, struct error *err)
{
    int64_t number;
    if (parse_integer(text, 1, PIDS_MAX, &number, err) < 0)
        return -1;
    *count = json_integer(number);
    return 0;
}
