/* browser_console, and the record of each tab's messages that it reads. */
#pragma once

#include "computer/job.h"

extern const struct tool console_tools[];

struct console *console_create(struct page *page);
/* Before page_close(). Accepts NULL. */
void console_destroy(struct console *console);
