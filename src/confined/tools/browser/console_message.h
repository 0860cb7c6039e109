/* CDP events as entries of browser_console: {"level", "source", "text", "url"?, "line"?}, of bounded size. */
#pragma once

#include "lib/base/json.h"

json_t *console_message_from_call(const json_t *params);      /* Runtime.consoleAPICalled */
json_t *console_message_from_exception(const json_t *params); /* Runtime.exceptionThrown */
json_t *console_message_from_log(const json_t *params);       /* Log.entryAdded */

/* The words for a Runtime.ExceptionDetails, borrowed from it. */
const char *exception_text(const json_t *details);
