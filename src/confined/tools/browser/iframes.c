#include "confined/tools/browser/iframes.h"

#include "lib/base/text.h"

enum {
    FRAMES_MAX = 10000,
    ID_MAX = 64,
};

struct iframes {
    struct cdp *cdp;
    struct cdp_subscription *attached, *detached;
    json_t *sessions; /* by frame id, which is also the target's id */
};

static void attach_children(struct cdp *cdp, const char *session)
{
    cdp_send(cdp, session, "Target.setAutoAttach", cdp_auto_attach_params("iframe", true));
}

static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    if (event == TAB_OPENED)
        attach_children(context, tab->session);
}

static void on_attached(void *context, const char *parent, json_t *params)
{
    struct iframes *frames = context;
    const char *session = json_get_string(params, "sessionId", NULL);
    const char *id = json_get_string(json_object_get(params, "targetInfo"), "targetId", "");
    if (!parent || !session)
        return;
    if (json_object_size(frames->sessions) < FRAMES_MAX && strlen(id) < ID_MAX && strlen(session) < ID_MAX) {
        json_object_set_new(frames->sessions, id, json_string(session));
        cdp_send(frames->cdp, session, "Page.enable", NULL);
        attach_children(frames->cdp, session);
    }
    cdp_send(frames->cdp, session, "Runtime.runIfWaitingForDebugger", NULL);
}

static void on_detached(void *context, const char *parent, json_t *params)
{
    struct iframes *frames = context;
    const char *id = json_get_string(params, "targetId", "");
    const char *session = iframes_session(frames, id);
    if (session && streq(session, json_get_string(params, "sessionId", "")))
        json_object_del(frames->sessions, id);
}

struct iframes *iframes_create(struct page *page)
{
    struct iframes *frames = NEW(struct iframes);
    frames->cdp = page_cdp(page);
    frames->sessions = json_object();
    frames->attached = cdp_subscribe(frames->cdp, "Target.attachedToTarget", on_attached, frames);
    frames->detached = cdp_subscribe(frames->cdp, "Target.detachedFromTarget", on_detached, frames);
    page_observe(page, on_tab, frames->cdp);
    return frames;
}

void iframes_destroy(struct iframes *frames)
{
    if (!frames)
        return;
    cdp_unsubscribe(frames->attached);
    cdp_unsubscribe(frames->detached);
    json_decref(frames->sessions);
    free(frames);
}

const char *iframes_session(const struct iframes *frames, const char *frame_id)
{
    return json_get_string(frames->sessions, frame_id, NULL);
}
