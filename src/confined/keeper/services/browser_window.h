/* The window of a browser on a display. */
#pragma once

#include "confined/tools/browser/page.h"

/*
 * Makes the active tab's window fill the display: maximised if there is a window manager, and else by its
 * bounds.
 */
void browser_window_fit(struct page *page, bool managed);
/* From now on the active tab follows the one that a person selects. Call it straight after page_connect(). */
void browser_window_follow_tabs(struct page *page);
