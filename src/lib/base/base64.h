/* Base64 in the standard alphabet, with padding. Both functions append to `out`. */
#pragma once

#include "lib/base/buf.h"

void base64_append_encoded(struct buf *out, const void *bytes, size_t length);
/* White space is skipped. Returns false, having appended nothing, if the text is damaged or cut short. */
bool base64_append_decoded(struct buf *out, const char *text, size_t length);
