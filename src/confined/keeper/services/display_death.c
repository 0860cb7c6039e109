#include "confined/keeper/services/display_death.h"

#include "confined/keeper/services/display.h"

enum {
    PATIENCE_MS = 1000
};

struct display_death {
    struct stream *rfb;
    struct timer *deadline;
    loop_fn *fn;
    void *context;
};

void display_death_cancel(struct display_death *display_death)
{
    if (!display_death)
        return;
    stream_abort(display_death->rfb);
    timer_destroy(display_death->deadline);
    free(display_death);
}

static void finish(void *context)
{
    struct display_death *display_death = context, ended = *display_death;
    display_death_cancel(display_death);
    ended.fn(ended.context);
}

/* An RFB server speaks first. */
static void on_rfb(void *context)
{
    struct display_death *display_death = context;
    const char *greeting;
    if (stream_peek(display_death->rfb, &greeting) > 0)
        finish(display_death);
}

struct display_death *display_death_start(struct mux *guest, loop_fn *fn, void *context)
{
    struct display_death *display_death = NEW(struct display_death);
    *display_death =
        (struct display_death){.rfb = mux_dial(guest, json_pack("{ss ss ss}", "op", "dial", "user",
                                                                SERVICE_USER, "path", DISPLAY_RFB_SOCKET)),
                               .deadline = timer_new(finish, display_death),
                               .fn = fn,
                               .context = context};
    stream_watch(display_death->rfb, on_rfb, display_death);
    timer_start(display_death->deadline, PATIENCE_MS);
    return display_death;
}
