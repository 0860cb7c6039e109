/* Chromium sends a frame only when the picture changes, so the latest one is repeated by the clock. */
#include "confined/tools/browser/screencast.h"

#include "lib/base/base64.h"
#include "lib/base/text.h"

#include <sys/param.h>

enum {
    QUALITY = 80,
    IN_FLIGHT_MAX = 8,
    QUIET_MS = 1000,
    ARREARS_MAX_S = 30
};

struct screencast {
    struct page *page;
    struct stream *out;
    struct timer *tick;
    int rate;
    char *session; /* of the tab that is being cast */
    int64_t cast_id;
    unsigned unacknowledged;
    bool may_be_stale;           /* Chromium drops the frames that come while too many are unacknowledged */
    int64_t frames, quiet_since; /* of this cast */
    struct buf frame;
    int64_t began, written;
};

static void on_frame(void *context, const char *session, json_t *params)
{
    struct screencast *cast = context;
    const json_t *data = json_object_get(params, "data");
    if (!session || !cast->session || !streq(session, cast->session) || !json_is_string(data))
        return;
    buf_clear(&cast->frame);
    base64_append_decoded(&cast->frame, json_string_value(data), json_string_length(data));
    cast->frames++;
    cast->quiet_since = loop_now();
    /* The next frame waits for the acknowledgement, which the tick sends: that paces Chromium. */
    cast->cast_id = json_get_integer(params, "sessionId", 0);
    cast->unacknowledged = MIN(cast->unacknowledged + 1, (unsigned)IN_FLIGHT_MAX);
}

static void leave_tab(struct screencast *cast)
{
    if (cast->session && page_find_session(cast->page, cast->session))
        cdp_send(page_cdp(cast->page), cast->session, "Page.stopScreencast", NULL);
    free(TAKE(cast->session));
    cast->unacknowledged = 0;
    cast->may_be_stale = false;
}

static void follow_active_tab(struct screencast *cast)
{
    const struct tab *tab = page_active_tab(cast->page);
    if (!tab || (cast->session && streq(cast->session, tab->session)))
        return;
    leave_tab(cast);
    cast->session = xstrdup(tab->session);
    cast->frames = 0;
    cast->quiet_since = loop_now();
    cdp_send(page_cdp(cast->page), tab->session, "Page.startScreencast",
             json_pack("{ss si}", "format", "jpeg", "quality", QUALITY));
}

static void on_tick(void *context)
{
    struct screencast *cast = context;
    /*
     * A cast with no frame may have been refused, during a navigation. One with several may have lost its
     * last while they were still being encoded.
     */
    cast->may_be_stale |= cast->frames != 1 && loop_now() - cast->quiet_since >= QUIET_MS;
    if (cast->may_be_stale && cast->unacknowledged == 0)
        leave_tab(cast); /* a new cast begins with the picture as it is */
    follow_active_tab(cast);
    cast->may_be_stale |= cast->unacknowledged > 1;
    for (; cast->unacknowledged > 0; cast->unacknowledged--)
        cdp_send(page_cdp(cast->page), cast->session, "Page.screencastFrameAck",
                 json_pack("{sI}", "sessionId", (json_int_t)cast->cast_id));
    if (cast->written == 0)
        cast->began = loop_now();
    int64_t due = (loop_now() - cast->began) * cast->rate / 1000 + 1;
    cast->written = MAX(cast->written, due - ARREARS_MAX_S * cast->rate);
    for (; cast->written < due && cast->frame.length > 0 && stream_room(cast->out) > 0; cast->written++)
        stream_write(cast->out, cast->frame.data, cast->frame.length);
    timer_start(cast->tick, 1000 / cast->rate);
}

struct screencast *screencast_start(struct page *page, int frames_per_second, struct stream *out)
{
    struct screencast *cast = NEW(struct screencast);
    *cast = (struct screencast){page_ref(page), out, timer_new(on_tick, cast), frames_per_second};
    cdp_subscribe(page_cdp(page), "Page.screencastFrame", on_frame, cast);
    on_tick(cast);
    return cast;
}

void screencast_stop(struct screencast *cast)
{
    if (!cast)
        return;
    leave_tab(cast);
    cdp_unsubscribe(page_cdp(cast->page), cast);
    timer_destroy(cast->tick);
    buf_clear(&cast->frame);
    page_unref(cast->page);
    free(cast);
}
