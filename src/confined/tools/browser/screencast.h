/* The active tab as a stream of JPEG frames, at a steady rate. */
#pragma once

#include "confined/tools/browser/page.h"

struct screencast;

/* Writes to `out`, which stays the caller's. Frames for which it has no room are made up for later. */
struct screencast *screencast_start(struct page *page, int frames_per_second, struct stream *out);
/* Also safe once the page has been closed. Accepts NULL. */
void screencast_stop(struct screencast *cast);
