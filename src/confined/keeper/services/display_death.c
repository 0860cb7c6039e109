#include "confined/keeper/services/display_death.h"

#include "confined/keeper/services/display.h"

enum {
    PATIENCE_MS = 1000
};

struct inquest {
    struct stream *rfb;
    struct timer *deadline;
    loop_fn *fn;
    void *context;
};

void inquest_cancel(struct inquest *inquest)
{
    if (!inquest)
        return;
    stream_abort(inquest->rfb);
    timer_destroy(inquest->deadline);
    free(inquest);
}

static void finish(void *context)
{
    struct inquest *inquest = context, ended = *inquest;
    inquest_cancel(inquest);
    ended.fn(ended.context);
}

/* An RFB server speaks first. */
static void on_rfb(void *context)
{
    struct inquest *inquest = context;
    const char *greeting;
    if (stream_peek(inquest->rfb, &greeting) > 0)
        finish(inquest);
}

struct inquest *inquest_start(struct mux *guest, loop_fn *fn, void *context)
{
    struct inquest *inquest = NEW(struct inquest);
    *inquest = (struct inquest){.rfb = mux_dial(guest, json_pack("{ss ss ss}", "op", "dial", "user",
                                                                 SERVICE_USER, "path", DISPLAY_RFB_SOCKET)),
                                .deadline = timer_new(finish, inquest),
                                .fn = fn,
                                .context = context};
    stream_watch(inquest->rfb, on_rfb, inquest);
    timer_start(inquest->deadline, PATIENCE_MS);
    return inquest;
}
