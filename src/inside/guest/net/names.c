/*
 * A hash table, at most half full, whose slots are the addresses. So a name tends to get the same address
 * after a restart, and an address that was saved in a file is unlikely to have gone to another.
 */
#include "inside/guest/net/names.h"

#include "lib/base/text.h"

#define FIRST_ADDRESS 0xc6120000U

enum {
    SLOTS = 1 << 17
};

/* FNV-1a, with its better, upper half folded into the lower. */
static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return hash ^ hash >> 32;
}

uint32_t names_assign(struct names *names, const char *name)
{
    if (!names->slots)
        names->slots = xcalloc(SLOTS, sizeof(char *));
    uint64_t hash = hash_name(name);
    uint32_t slot = hash % SLOTS, step = (hash / SLOTS % SLOTS) | 1; /* an odd step visits every slot */
    /* The first address is that of the redirect's listener. */
    while (slot == 0 || (names->slots[slot] && !streq(names->slots[slot], name)))
        slot = (slot + step) % SLOTS;
    if (!names->slots[slot]) {
        if (names->count == NAMES_MAX)
            return 0;
        names->slots[slot] = xstrdup(name);
        names->count++;
    }
    return FIRST_ADDRESS + slot;
}

bool names_in_range(uint32_t address)
{
    return address - FIRST_ADDRESS < SLOTS;
}

const char *names_find(const struct names *names, uint32_t address)
{
    return names->slots && names_in_range(address) ? names->slots[address - FIRST_ADDRESS] : NULL;
}

void names_clear(struct names *names)
{
    for (size_t slot = 0; names->slots && slot < SLOTS; slot++)
        free(names->slots[slot]);
    free(names->slots);
    *names = (struct names){0};
}
