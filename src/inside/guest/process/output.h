/* Reading what a program writes to a pipe or a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct output;
/* The last call has a length of 0: no writer is left. It must not destroy the output. */
typedef void output_fn(void *context, const char *data, size_t length);

/* Takes over the descriptor. */
struct output *output_create(int fd, output_fn *fn, void *context);
/* While it is paused, writers wait. */
void output_pause(struct output *output, bool paused);
/* Delivers all that has been written so far, paused or not, before it returns. */
void output_flush(struct output *output);
/* Gives the output up, but reads and drops what is still written, so that no writer gets SIGPIPE. */
void output_discard(struct output *output);
/* Writers get SIGPIPE from now on. Both accept NULL. */
void output_destroy(struct output *output);
