/* browser_console, and the record of each tab's messages that it reads. */
#pragma once

#include "confined/tools/core/job.h"

struct console *console_create(struct page *page);
/* Before page_close(). Accepts NULL. */
void console_destroy(struct console *console);
/* Records no message that was logged before this time, by the wall clock, however late it is reported. */
void console_ignore_before(struct console *console, int64_t milliseconds);
/* Makes the pages forget what they have logged, which they would replay to any CDP client. */
void console_clear_pages(struct console *console);

/* console_message.c: CDP events as entries of browser_console: {"level", "source", "text", "url"?, "line"?},
 * of bounded size. */
json_t *console_message_from_call(const json_t *params);      /* Runtime.consoleAPICalled */
json_t *console_message_from_exception(const json_t *params); /* Runtime.exceptionThrown */
json_t *console_message_from_log(const json_t *params);       /* Log.entryAdded */

/* The words for a Runtime.ExceptionDetails, borrowed from it. */
const char *exception_text(const json_t *details);
