/* Decoding a hostile body that has the content coding gzip or deflate. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

struct inflater;

struct inflater *inflater_create(void);
void inflater_destroy(struct inflater *inflater);

/* Appends all that these bytes decode to, which can be 1,032 times as much: give it few at a time. */
int inflater_feed(struct inflater *inflater, const char *data, size_t length, struct buf *out,
                  struct error *err);
/* Whether the input could end here. */
bool inflater_is_whole(const struct inflater *inflater);
