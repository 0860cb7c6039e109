/* The guest ends a command at its timeout. This notices when it has not, as when it has gone silent. */
#pragma once

#include "lib/io/mux.h"

enum {
    OVERDUE_MS = 4000 /* past the timeout; the guest takes 1 s for a command that ignores TERM */
};

struct overdue;

/*
 * Calls `fn` once the `exec` in `request` is overdue. Its answer waits behind its output, so time during
 * which one of `lanes` has unread bytes does not count. Those stay the caller's, and each may become NULL.
 * Gives NULL if the request has no timeout.
 */
struct overdue *overdue_watch(const json_t *request, struct stream *const lanes[LANE_COUNT], loop_fn *fn,
                              void *context);
/* Accepts NULL. `fn` may call it. */
void overdue_destroy(struct overdue *overdue);

/* The answer to give in the guest's place. */
json_t *overdue_answer(void);
