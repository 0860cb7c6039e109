#include "confined/tools/browser/effects.h"

#include "confined/tools/browser/dialog.h"
#include "lib/base/text.h"

enum {
    LOAD_MS = 10000,
    POPUP_MS = 3000, /* one that was blocked, or is left blank, never loads */
    FRAMES_MAX = 100,
};

struct effects {
    struct job *job;
    const struct document *document;
    json_t *loading; /* frame ids, as keys */
    bool popup, catching;
    json_int_t chooser;
    job_step *next; /* while the job waits */
    struct timer *patience;
};

static bool is_ours(const struct effects *effects, const char *session)
{
    const struct tab *tab = page_find_session(effects->job->toolset->page, session);
    return (session && streq(session, effects->document->session)) ||
           (tab && streq(tab->id, effects->document->tab));
}

static void reconsider(struct effects *effects)
{
    if (!effects->next)
        return;
    int64_t patience = json_object_size(effects->loading) > 0 ? LOAD_MS : effects->popup ? POPUP_MS : 0;
    timer_start(effects->patience, patience);
}

/* A load that ends after this must not resume the job, which by then waits for something else. */
static void resume(void *context)
{
    struct effects *effects = context;
    TAKE(effects->next)(effects->job, NULL);
}

static void on_requested(void *context, const char *session, json_t *params)
{
    struct effects *effects = context;
    if (!is_ours(effects, session) || effects->next || json_object_size(effects->loading) == FRAMES_MAX)
        return;
    const char *frame = json_get_string(params, "frameId", "");
    if (streq(json_get_string(params, "disposition", ""), "currentTab") && strlen(frame) < CDP_ID_SIZE)
        json_object_set_new(effects->loading, frame, json_true());
}

static void forget(struct effects *effects, const char *frame)
{
    bool is_popup = effects->popup && !streq(frame, effects->document->tab) &&
                    page_find_tab(effects->job->toolset->page, frame);
    if (is_popup)
        effects->popup = false;
    if ((json_object_del(effects->loading, frame) == 0 || is_popup) && !json_object_size(effects->loading))
        reconsider(effects);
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
    struct effects *effects = context;
    if (is_ours(effects, session) && !effects->next)
        effects->popup = true;
}

static void on_chooser(void *context, const char *session, json_t *params)
{
    struct effects *effects = context;
    if (session && streq(session, effects->document->session))
        effects->chooser = json_get_integer(params, "backendNodeId", 0);
}

void effects_set_acting(struct effects *effects, bool acting)
{
    effects->job->on_dialog = acting ? NULL : dialog_refuse;
}

struct effects *effects_watch(struct job *job, const struct document *document)
{
    struct cdp *cdp = page_cdp(job->toolset->page);
    struct effects *effects = NEW(struct effects);
    *effects = (struct effects){job, document, json_object(), .patience = timer_new(resume, effects)};
    effects_set_acting(effects, false);
    cdp_subscribe(cdp, "Page.frameRequestedNavigation", on_requested, effects);
    cdp_subscribe(cdp, "Page.frameStoppedLoading", on_stopped, effects);
    cdp_subscribe(cdp, "Page.navigatedWithinDocument", on_stopped, effects);
    cdp_subscribe(cdp, "Page.frameDetached", on_stopped, effects);
    cdp_subscribe(cdp, "Page.windowOpen", on_popup, effects);
    cdp_subscribe(cdp, "Target.detachedFromTarget", on_detached, effects);
    cdp_subscribe(cdp, "Page.fileChooserOpened", on_chooser, effects);
    return effects;
}

void effects_catch_chooser(struct effects *effects, bool catching)
{
    effects->catching = catching;
    cdp_send(page_cdp(effects->job->toolset->page), effects->document->session,
             "Page.setInterceptFileChooserDialog", json_pack("{sb}", "enabled", catching));
}

void effects_destroy(struct effects *effects)
{
    if (effects->catching)
        effects_catch_chooser(effects, false);
    cdp_unsubscribe(page_cdp(effects->job->toolset->page), effects);
    timer_destroy(effects->patience);
    json_decref(effects->loading);
    free(effects);
}

void effects_await_loads(struct effects *effects, job_step *next)
{
    effects->next = next;
    reconsider(effects);
}

json_int_t effects_chooser(const struct effects *effects)
{
    return effects->chooser;
}
