/*
 * The addresses in 198.18.0.0/15 that stand for names inside the sandbox. An address is never taken back,
 * so however long a program remembers one, it leads to the same name. Addresses are in host byte order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    NAMES_MAX = 65536
};

/* Zero-initialise it. */
struct names {
    char **slots; /* one for each address */
    unsigned count;
};

/* The address of `name`, which gets one if it has none. 0 if that would be more than NAMES_MAX. */
uint32_t names_assign(struct names *names, const char *name);
bool names_in_range(uint32_t address);
/* NULL unless the address has been assigned. */
const char *names_find(const struct names *names, uint32_t address);
void names_clear(struct names *names);
