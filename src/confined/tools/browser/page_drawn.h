/* Waiting until a display shows what the active tab holds. A page has loaded well before it has pixels. */
#pragma once

#include "confined/tools/browser/page.h"

enum {
    PAGE_DRAWN_MS = 3000, /* how long a picture waits for a tab to paint */
};

struct page_drawn;
/* The pointer is invalid from then on. */
typedef void page_drawn_fn(void *context, bool drawn);

/*
 * First gives a load that is under way a while to finish. It counts as drawn if there is nothing to wait
 * for: no change since the last time, or no tab that could paint.
 */
struct page_drawn *page_drawn_await(struct page *page, int64_t milliseconds, page_drawn_fn *fn,
                                    void *context);
/* Accepts NULL. */
void page_drawn_cancel(struct page_drawn *wait);

/* Whether a picture that was asked for at `asked` should still wait for the active tab's load. */
bool page_is_too_early(const struct page *page, int64_t asked);
