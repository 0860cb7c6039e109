/* Hutch's tools, their results and their errors, in the shapes that MCP gives them. */
#pragma once

#include "lib/base/json.h"

/* The `tools` of a tools/list result. */
json_t *mcp_tool_list(void);
/* The result of a tools/call. `result` stays borrowed, and its strings may be hostile. */
json_t *mcp_tool_result(json_t *result);
json_t *mcp_tool_error(const struct error *err);
