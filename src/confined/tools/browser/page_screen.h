/* A browser's active tab as a screen. */
#pragma once

#include "confined/tools/browser/page.h"
#include "confined/tools/core/screen.h"

/* Destroy it before page_close(). */
struct screen *page_screen_create(struct page *page);
