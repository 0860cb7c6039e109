/* A line on stderr that shows how some work is going. It draws nothing unless stderr is a terminal. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool enabled, drawn;
    int64_t started_ms;
};

void progress_init(struct progress *progress);
/* Redraws the line. A `total` of 0 is unknown, and gets no bar. */
void progress_show(struct progress *progress, uint64_t bytes, uint64_t total);
/* Redraws the line, with the time so far. `what` may be hostile. */
void progress_show_wait(struct progress *progress, const char *what);
/* Erases the line, before other output or at the end. */
void progress_clear(struct progress *progress);
/* Such as "1.5 MiB". */
void append_size(struct buf *line, double bytes);
