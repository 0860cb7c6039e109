/* The browser service: a Chromium in the sandbox, and the keeper's page driver on it. */
#pragma once

#include "confined/keeper/services/rows.h"
#include "confined/tools/browser/page.h"

/* Makes a live browser's window fill the display again, after a desktop has come or gone. */
void browser_fit_window(void);
/* The page driver of a ready browser. */
struct page *browser_page(void);
