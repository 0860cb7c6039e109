/* Screenshots of a display that has a browser on it. */
#pragma once

#include "confined/tools/browser/page.h"
#include "confined/tools/core/screen.h"

/* The display's own capture, once it shows the active tab's page or that tab has painted nothing for 3 s. */
struct screen_operation *display_capture(struct screen *display, struct page *page,
                                         const struct capture_request *request, screen_captured_fn *done,
                                         void *context);
