/* How many more bytes of downloads the host keeps, so that a page cannot fill its disk. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

/* Zero-initialise it. */
struct download_room {
    int64_t bytes;
    struct error beyond; /* what to say of a download that needs more */
    int64_t measured_at;
};

/* Brings `room` up to date for the copies in `folder`. Until that exists, `dir_fd` stands for its disk. */
void download_room_measure(struct download_room *room, const char *folder, int dir_fd);
