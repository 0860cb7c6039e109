/* Screenshots of the active tab. */
#pragma once

#include "confined/tools/browser/page.h"
#include "confined/tools/core/screen.h"

/* The picture is white, and says why, with no tab open, or if the tab paints nothing within 3 s (1 s with no
 * URL). */
struct screen_operation *page_capture(struct page *page, const struct capture_request *request,
                                      screen_captured_fn *done, void *context);
