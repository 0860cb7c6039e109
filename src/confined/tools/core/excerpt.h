/* Cutting long texts that a page has chosen. */
#pragma once

#include "lib/base/json.h"

/*
 * {text, truncated} for at most `limit` bytes from `offset`, which is within the text. A cut falls after a
 * line where it can, and else between characters. It adds next_offset, size, and a last line that says so.
 */
json_t *excerpt(const char *text, size_t size, size_t offset, size_t limit);
