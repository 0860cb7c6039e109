/* A connection to a secret's host, while the secrets proxy works on it. If that fails, both sides break. */
#pragma once

#include "confined/proxy/grants.h"
#include "lib/io/stream.h"

/* A connection that has been allowed and made. */
struct trip {
    struct grants *grants;
    struct destination destination;
    struct stream *client, *upstream;
    struct stream_tally *tally; /* which counts the upstream's bytes */
    loop_fn *done;              /* when nothing more can flow, and whatever carried it has freed itself */
    void *context;
};

struct handover;

/* Takes over both streams. `proxy_authorization` is as in a secrets_job. */
struct handover *handover_start(const struct trip *trip, enum protocol protocol,
                                const char *proxy_authorization);
/* Brings the tally up to date. Both accept NULL. */
void handover_count(struct handover *handover);
/* Aborts the streams, without calling `done`. */
void handover_cancel(struct handover *handover);
