/*
 * A sandbox could read a stored secret in ranges that each hold only a part of it. So the server is asked for
 * a margin on both sides, which is masked with the rest and then cut off. Both heads are hostile. No I/O.
 */
#pragma once

#include "lib/http/filter.h"

/* Zero-initialise it. */
struct range_margin {
    struct http_filter filter;
    uint64_t margin;      /* 0 unless the request was widened */
    uint64_t first, last; /* what the client asked for; with `is_suffix`, the final `last` bytes */
    bool is_suffix;
    uint64_t skip, keep; /* what is left to drop from the body, and to pass on after that */
};

/* A request for several ranges becomes one for the whole, which a server too may choose to send. */
void range_widen(struct range_margin *range, struct http_head *request, uint64_t margin);
/* Whether a response is a range of bytes, or should be one. */
bool range_is_answered(const struct range_margin *range, const struct http_head *response);
/* Makes that the answer to what the client asked for. Fails unless it has the margins. */
int range_narrow(struct range_margin *range, struct http_head *response, struct error *err);
