/* Screenshots of the active tab. */
#pragma once

#include "computer/page.h"

struct capture;
/* Either `png`, a borrowed JSON string of base64, or `err`. */
typedef void capture_fn(void *context, json_t *png, const struct error *err);

/*
 * The picture is exactly page_size(). It is white with no tab open, or if the tab paints nothing within
 * 3 s (1 s with no URL).
 */
struct capture *page_capture(struct page *page, capture_fn *done, void *context);
/* No callback follows. Accepts NULL. */
void capture_cancel(struct capture *capture);
