/* The recent output of services and detached commands, kept in memory. */
#pragma once

#include "lib/base/error.h"

#define LOG_OF_COMMANDS "exec"

/* One program's output on its way into the logs. */
struct feed;
/* A line without its ending. It must not release the feed. */
typedef void feed_line_fn(void *context, const char *line);

/*
 * Takes over the reading end of a pipe. A `source` such as "desktop.panel" goes to the log "desktop", and
 * NULL to no log. `fn` may be NULL.
 */
struct feed *feed_create(const char *source, int fd, feed_line_fn *fn, void *context);
/* Takes in all that has been written so far. */
void feed_flush(struct feed *feed);
/* The last few lines that were taken in, for a message. To be freed. */
char *feed_tail(const struct feed *feed);
/* Gives the feed up. It goes on logging for as long as anything writes. Accepts NULL. */
void feed_release(struct feed *feed);
