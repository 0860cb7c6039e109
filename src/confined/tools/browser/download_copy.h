/* Bringing one finished download from the sandbox to the host, over the stream. Its bytes are hostile. */
#pragma once

#include "confined/link/link.h"

struct download_copy;
/* The copy's pointer is invalid from then on. */
typedef void download_copy_fn(void *context, uint64_t bytes, const struct error *err);

/* The file at `path` arrives there as `name`, with a number added if that is taken. One at a time. */
struct download_copy *download_copy_start(const struct guest_link *guest, const char *path, const char *name,
                                          download_copy_fn *done, void *context);
/* Leaves nothing of the file behind. Accepts NULL. */
void download_copy_cancel(struct download_copy *copy);
