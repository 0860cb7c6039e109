/* Loading a URL in a tab. */
#pragma once

#include "computer/page.h"

struct load;
/* `err` is NULL on success. */
typedef void load_fn(void *context, const struct error *err);

/*
 * Fails if no document arrives within 30 s, or if Hutch's proxy answers in place of the site. Once one has
 * arrived, it succeeds when the page has loaded, or after 10 s if some part of it never does.
 */
struct load *page_load(struct page *page, const struct tab *tab, const char *url, load_fn *done,
                       void *context);
/* No callback follows. Accepts NULL. */
void load_cancel(struct load *load);
