/* Keeps what comes from outside from filling the disk, which other programs need too. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

struct room {
    int fd;             /* anything on that filesystem; borrowed */
    uint64_t unchecked; /* bytes taken since the last look at it */
};

/* Call it before writing so many bytes. Fails as a full disk does, but while some of it is still free. */
int room_take(struct room *room, uint64_t bytes, struct error *err);
