#include "confined/tools/browser/effects.h"

#include "lib/base/text.h"
#include "confined/tools/browser/dialog.h"

enum {
    LOAD_MS = 10000,
    POPUP_MS = 3000, /* one that was blocked, or is left blank, never loads */
    FRAMES_MAX = 100,
    FRAME_ID_MAX = 64,
};

static cdp_event_fn on_requested, on_stopped, on_popup, on_detached, on_chooser;

static const struct {
    const char *method;
    cdp_event_fn *fn;
} events[] = {
    {"Page.frameRequestedNavigation", on_requested},
    {"Page.frameStoppedLoading", on_stopped},
    {"Page.navigatedWithinDocument", on_stopped},
    {"Page.frameDetached", on_stopped},
    {"Page.windowOpen", on_popup},
    {"Target.detachedFromTarget", on_detached},
    {"Page.fileChooserOpened", on_chooser},
};

struct aftermath {
    struct job *job;
    char *tab, *session;
    struct cdp_subscription *subscriptions[COUNT(events)];
    json_t *loading; /* frame ids, as keys */
    bool popup, catching;
    json_int_t chooser;
    job_step *next; /* while the job waits */
    struct timer *patience;
};

static bool is_ours(const struct aftermath *aftermath, const char *session)
{
    const struct tab *tab = page_find_session(aftermath->job->computer->page, session);
    return (session && streq(session, aftermath->session)) || (tab && streq(tab->id, aftermath->tab));
}

static void reconsider(struct aftermath *aftermath)
{
    if (!aftermath->next)
        return;
    int64_t patience = json_object_size(aftermath->loading) > 0 ? LOAD_MS : aftermath->popup ? POPUP_MS : 0;
    timer_start(aftermath->patience, patience);
}

/* A load that ends after this must not resume the job, which by then waits for something else. */
static void resume(void *context)
{
    struct aftermath *aftermath = context;
    TAKE(aftermath->next)(aftermath->job, NULL);
}

static void on_requested(void *context, const char *session, json_t *params)
{
    struct aftermath *aftermath = context;
    if (!is_ours(aftermath, session) || aftermath->next || json_object_size(aftermath->loading) == FRAMES_MAX)
        return;
    const char *frame = json_get_string(params, "frameId", "");
    if (streq(json_get_string(params, "disposition", ""), "currentTab") && strlen(frame) < FRAME_ID_MAX)
        json_object_set_new(aftermath->loading, frame, json_true());
}

static void forget(struct aftermath *aftermath, const char *frame)
{
    bool is_popup = aftermath->popup && !streq(frame, aftermath->tab) &&
                    page_find_tab(aftermath->job->computer->page, frame);
    if (is_popup)
        aftermath->popup = false;
    if ((json_object_del(aftermath->loading, frame) == 0 || is_popup) &&
        !json_object_size(aftermath->loading))
        reconsider(aftermath);
}

static void on_stopped(void *context, const char *session, json_t *params)
{
    /* A frame that is swapped goes on loading in another process. */
    if (!streq(json_get_string(params, "reason", ""), "swap"))
        forget(context, json_get_string(params, "frameId", ""));
}

static void on_detached(void *context, const char *session, json_t *params)
{
    if (!session)
        forget(context, json_get_string(params, "targetId", ""));
}

static void on_popup(void *context, const char *session, json_t *params)
{
    struct aftermath *aftermath = context;
    if (is_ours(aftermath, session) && !aftermath->next)
        aftermath->popup = true;
}

static void on_chooser(void *context, const char *session, json_t *params)
{
    struct aftermath *aftermath = context;
    if (session && streq(session, aftermath->session))
        aftermath->chooser = json_get_integer(params, "backendNodeId", 0);
}

static void on_early_dialog(struct job *job, json_t *dialog)
{
    dialog_refuse(job, dialog);
}

void aftermath_set_acting(struct aftermath *aftermath, bool acting)
{
    aftermath->job->on_dialog = acting ? NULL : on_early_dialog;
}

struct aftermath *aftermath_watch(struct job *job, const json_t *document)
{
    struct aftermath *aftermath = NEW(struct aftermath);
    aftermath->job = job;
    aftermath->tab = xstrdup(json_get_string(document, "tab", ""));
    aftermath->session = xstrdup(json_get_string(document, "session", ""));
    aftermath->loading = json_object();
    aftermath->patience = timer_new(resume, aftermath);
    aftermath_set_acting(aftermath, false);
    for (size_t i = 0; i < COUNT(events); i++)
        aftermath->subscriptions[i] =
            cdp_subscribe(page_cdp(job->computer->page), events[i].method, events[i].fn, aftermath);
    return aftermath;
}

static void set_catching(struct aftermath *aftermath, bool catching)
{
    aftermath->catching = catching;
    cdp_send(page_cdp(aftermath->job->computer->page), aftermath->session,
             "Page.setInterceptFileChooserDialog", json_pack("{sb}", "enabled", catching));
}

void aftermath_destroy(struct aftermath *aftermath)
{
    if (!aftermath)
        return;
    if (aftermath->catching)
        set_catching(aftermath, false);
    FOR_EACH(subscription, aftermath->subscriptions)
        cdp_unsubscribe(*subscription);
    timer_destroy(aftermath->patience);
    json_decref(aftermath->loading);
    free(aftermath->tab);
    free(aftermath->session);
    free(aftermath);
}

void aftermath_await_loads(struct aftermath *aftermath, job_step *next)
{
    aftermath->next = next;
    reconsider(aftermath);
}

void aftermath_catch_chooser(struct aftermath *aftermath)
{
    set_catching(aftermath, true);
}

json_int_t aftermath_chooser(const struct aftermath *aftermath)
{
    return aftermath->chooser;
}
