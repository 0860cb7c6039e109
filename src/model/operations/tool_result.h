/* Making a tool's result short enough for a model's client, which would cut it blindly. */
#pragma once

#include "lib/base/json.h"

enum {
    TOOL_RESULT_MAX = 39000 /* bytes of compact JSON. Claude Code and Codex pass 40,000 characters whole */
};

/*
 * Shortens the `value`, `messages`, `downloads` or `tabs` of a longer result, and marks it `truncated`. Tools
 * whose caller can choose a size or an offset see to theirs. Members are replaced, so a shallow copy will do.
 */
void tool_result_fit(json_t *result);
