/* A browser's active tab as a screen. */
#pragma once

#include "computer/page.h"
#include "computer/screen.h"

/* Destroy it before page_close(). */
struct screen *page_screen_create(struct page *page);
