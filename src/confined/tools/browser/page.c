/* Tracking tabs and frames. Chromium attaches us to each new one, and holds it until we let it run. */
#include "confined/tools/browser/page.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <stdio.h>

enum {
    MESSAGE_MAX = 128 << 20,
    TABS_MAX = 1000,
    IFRAMES_MAX = 10000,
    TEXT_MAX = 8192, /* of a URL or title that is kept */
    ATTACH_MS = 30000,
};

struct observer {
    page_observer_fn *fn;
    void *context;
};

struct page {
    struct page_setup setup;
    char *path;
    unsigned references;
    struct error *failure;
    struct cdp *cdp;
    struct cdp_call *attaching;
    struct tab *tabs[TABS_MAX];
    size_t tab_count;
    json_t *iframes; /* their sessions by frame id, which is also the target's id */
    uint64_t activations;
    unsigned families;
    struct page_showing showing;
    struct observer *observers;
    size_t observer_count;
};

struct cdp *page_cdp(const struct page *page)
{
    return page->cdp;
}

struct size page_size(const struct page *page)
{
    return page->setup.size;
}

struct page_showing *page_showing(struct page *page)
{
    return &page->showing;
}

static void note_new_picture(struct page *page)
{
    page->showing.changes++;
    page->showing.stalled = false;
}

const struct error *page_failure(const struct page *page)
{
    return page->failure;
}

const struct tab *page_active_tab(const struct page *page)
{
    const struct tab *active = NULL;
    for (size_t i = 0; i < page->tab_count; i++)
        if (!active || page->tabs[i]->activated > active->activated)
            active = page->tabs[i];
    return active;
}

const struct tab *page_tab_at(const struct page *page, size_t index)
{
    return index < page->tab_count ? page->tabs[index] : NULL;
}

const struct tab *page_find_tab(const struct page *page, const char *id)
{
    for (size_t i = 0; id && i < page->tab_count; i++)
        if (streq(page->tabs[i]->id, id))
            return page->tabs[i];
    return NULL;
}

const struct tab *page_find_session(const struct page *page, const char *session)
{
    for (size_t i = 0; session && i < page->tab_count; i++)
        if (streq(page->tabs[i]->session, session))
            return page->tabs[i];
    return NULL;
}

const char *page_iframe_session(const struct page *page, const char *frame_id)
{
    return json_get_string(page->iframes, frame_id, NULL);
}

json_t *page_script(const char *name, struct error *err)
{
    AUTO_FREE char *relative = xasprintf("share/hutch/page/%s.js", name);
    AUTO_BUF struct buf text = {0};
    return install_read(relative, &text, err) < 0 ? NULL : json_text(buf_text(&text));
}

void page_crash_error(struct error *err)
{
    fail(err, ERR_UNAVAILABLE, "the tab has crashed");
    error_hint(err, "reload it with browser_navigate, or open another");
}

const struct tab *page_live_tab(const struct page *page, struct error *err)
{
    const struct tab *tab = page_active_tab(page);
    if (tab && !tab->crashed)
        return tab;
    if (tab) {
        page_crash_error(err);
    } else {
        fail(err, ERR_UNAVAILABLE, "no tab is open");
        error_hint(err, "browser_navigate with a url opens one");
    }
    return NULL;
}

const struct tab *page_dialog_tab(const struct page *page, const struct tab *tab)
{
    if (!tab || tab->dialog)
        return tab;
    for (size_t i = 0; i < page->tab_count; i++)
        if (page->tabs[i]->dialog && page->tabs[i]->family == tab->family)
            return page->tabs[i];
    return NULL;
}

void page_observe(struct page *page, page_observer_fn *fn, void *context)
{
    page->observers = xrealloc(page->observers, (page->observer_count + 1) * sizeof(struct observer));
    page->observers[page->observer_count++] = (struct observer){fn, context};
}

static void announce(struct page *page, enum tab_event event, const struct tab *tab)
{
    for (size_t i = 0; i < page->observer_count; i++)
        page->observers[i].fn(page->observers[i].context, event, tab);
}

static void mark_active(struct page *page, const struct tab *tab)
{
    ((struct tab *)tab)->activated = ++page->activations;
    note_new_picture(page);
    announce(page, TAB_ACTIVATED, tab);
}

void page_activate(struct page *page, const struct tab *tab)
{
    cdp_send(page->cdp, tab->session, "Page.bringToFront", NULL);
    ((struct tab *)tab)->hidden = false;
    mark_active(page, tab);
}

/* When a tab opens or closes on a display, Chromium decides what is in front, and the tabs then say. */
static void presume_active(struct page *page, const struct tab *tab)
{
    (page->setup.windowed ? mark_active : page_activate)(page, tab);
}

void page_note_shown(struct page *page, const struct tab *tab, bool shown)
{
    ((struct tab *)tab)->hidden = !shown;
    const struct tab *front = shown ? tab : NULL;
    for (size_t i = 0; !shown && i < page->tab_count; i++)
        if (!page->tabs[i]->hidden && (!front || page->tabs[i]->activated > front->activated))
            front = page->tabs[i];
    if (front && front != page_active_tab(page))
        mark_active(page, front);
}

static void on_window_found(void *context, json_t *result, const struct error *err)
{
    struct tab *tab = context;
    const struct page *page = tab->page;
    tab->finding_window = NULL;
    if (!err)
        cdp_send(page->cdp, NULL, "Browser.setContentsSize",
                 json_pack("{sO* si si}", "windowId", json_object_get(result, "windowId"), "width",
                           page->setup.size.width, "height", page->setup.size.height));
}

/*
 * A tab that is created with a URL can run its first script before the override reaches it. It then has the
 * size of its window's contents, so the window is kept right too, for the tabs to come.
 */
static void hold_size(struct page *page, const struct tab *tab)
{
    struct size size = page->setup.size;
    if (page->setup.windowed)
        return;
    cdp_send(page->cdp, tab->session, "Emulation.setDeviceMetricsOverride",
             json_pack("{si si si si si sb}", "width", size.width, "height", size.height, "screenWidth",
                       size.width, "screenHeight", size.height, "deviceScaleFactor", 1, "mobile", false));
    if (!tab->finding_window)
        ((struct tab *)tab)->finding_window =
            cdp_call(page->cdp, NULL, "Browser.getWindowForTarget", json_pack("{ss}", "targetId", tab->id),
                     ATTACH_MS, on_window_found, (void *)tab);
}

void page_restore_size(struct page *page, const struct tab *tab)
{
    /* The last client to set a size wins, but Chromium ignores one that repeats its own last. */
    cdp_send(page->cdp, tab->session, "Emulation.clearDeviceMetricsOverride", NULL);
    hold_size(page, tab);
}

static char *cut_text(const char *text)
{
    AUTO_JSON json_t *valid = json_textn(text, strnlen(text, TEXT_MAX));
    return xstrdup(json_string_value(valid));
}

static void describe_tab(struct tab *tab, const struct cdp_target *target)
{
    free(tab->url);
    free(tab->title);
    tab->url = cut_text(target->url);
    tab->title = cut_text(target->title);
}

static void free_tab(struct tab *tab)
{
    cdp_cancel(tab->finding_window);
    free(tab->url);
    free(tab->title);
    json_decref(tab->dialog);
    free(tab);
}

/* NULL for what is not a tab, such as a page that is being prerendered. */
static struct tab *add_tab(struct page *page, const char *session, const struct cdp_target *target)
{
    const char *id = target->id;
    struct tab tab = {.page = page};
    if (!streq(target->type, "page") || target->subtype || page->tab_count == TABS_MAX ||
        strlen(id) >= sizeof(tab.id) || strlen(session) >= sizeof(tab.session))
        return NULL;
    snprintf(tab.id, sizeof(tab.id), "%s", id);
    snprintf(tab.session, sizeof(tab.session), "%s", session);
    snprintf(tab.context, sizeof(tab.context), "%s", target->context);
    describe_tab(&tab, target);
    const struct tab *opener = page_find_tab(page, target->opener);
    tab.family = opener && target->can_access_opener ? opener->family : page->families++;
    return page->tabs[page->tab_count++] = memcpy(NEW(struct tab), &tab, sizeof(tab));
}

static bool add_iframe(struct page *page, const char *session, const char *id)
{
    return json_object_size(page->iframes) < IFRAMES_MAX && strlen(id) < CDP_ID_SIZE &&
           strlen(session) < CDP_ID_SIZE && json_object_set_new(page->iframes, id, json_string(session)) == 0;
}

static void on_target_attached(void *context, const char *parent, json_t *params)
{
    struct page *page = context;
    RECORD_FROM(cdp_target_event, event, params);
    const char *session = event.session;
    if (!*session)
        return;
    const struct tab *tab = parent ? NULL : add_tab(page, session, &event.target);
    if (tab)
        hold_size(page, tab);
    if (tab || (parent && add_iframe(page, session, event.target.id))) {
        cdp_send(page->cdp, session, "Page.enable", NULL);
        cdp_send(page->cdp, session, "Target.setAutoAttach", cdp_auto_attach_params("iframe", true));
    }
    if (tab)
        announce(page, TAB_OPENED, tab);
    /* Calls run in order, so waiting for none of them lets it run whatever becomes of them. */
    cdp_send(page->cdp, session, "Runtime.runIfWaitingForDebugger", NULL);
    if (tab && !page->attaching)
        presume_active(page, tab);
}

static void on_target_detached(void *context, const char *parent, json_t *params)
{
    struct page *page = context;
    RECORD_FROM(cdp_target_event, event, params);
    if (streq(page_iframe_session(page, event.id) ?: "", event.session))
        json_object_del(page->iframes, event.id);
    const struct tab *tab = page_find_session(page, event.session);
    if (!tab)
        return;
    bool was_active = tab == page_active_tab(page);
    size_t kept = 0;
    for (size_t i = 0; i < page->tab_count; i++)
        if (page->tabs[i] != tab)
            page->tabs[kept++] = page->tabs[i];
    page->tab_count = kept;
    announce(page, TAB_CLOSED, tab);
    free_tab((struct tab *)tab);
    if (was_active && page->tab_count > 0)
        presume_active(page, page_active_tab(page));
}

void page_update_tab(struct page *page, const struct cdp_target *target)
{
    const struct tab *tab = page_find_tab(page, target->id);
    if (tab)
        describe_tab((struct tab *)tab, target);
}

static void on_target_changed(void *context, const char *session, json_t *params)
{
    RECORD_FROM(cdp_target_event, event, params);
    page_update_tab(context, &event.target);
}

static void on_dialog_closed(void *context, const char *session, json_t *params)
{
    struct tab *tab = (struct tab *)page_find_session(context, session);
    if (tab)
        json_decref(TAKE(tab->dialog));
}

RECORD(cdp_dialog, (TEXT, type, .required = true), (TEXT, message, .required = true),
       (TEXT, prompt, .key = "defaultPrompt", .required = true));

static void on_dialog_opening(void *context, const char *session, json_t *params)
{
    struct tab *tab = (struct tab *)page_find_session(context, session);
    if (!tab)
        return;
    json_decref(tab->dialog);
    RECORD_FROM(cdp_dialog, opened, params);
    AUTO_FREE char *type = cut_text(opened.type), *message = cut_text(opened.message),
                   *prompt = cut_text(opened.prompt);
    tab->dialog = RECORD_JSON(dialog, .type = type, .message = message, .default_text = prompt);
}

static void set_crashed(struct page *page, const char *session, bool crashed)
{
    struct tab *tab = (struct tab *)page_find_session(page, session);
    if (tab)
        tab->crashed = crashed;
}

static void on_crashed(void *context, const char *session, json_t *params)
{
    on_dialog_closed(context, session, params);
    set_crashed(context, session, true);
}

static void on_reloaded(void *context, const char *session, json_t *params)
{
    set_crashed(context, session, false);
}

static void set_loading(struct page *page, const json_t *params, int64_t since)
{
    struct tab *tab = (struct tab *)page_find_tab(page, json_get_string(params, "frameId", NULL));
    if (tab)
        tab->loading_since = since;
    if (tab && tab == page_active_tab(page))
        note_new_picture(page);
}

static void on_loading(void *context, const char *session, json_t *params)
{
    if (streq(json_get_string(params, "disposition", "currentTab"), "currentTab"))
        set_loading(context, params, loop_now());
}

static void on_loaded(void *context, const char *session, json_t *params)
{
    set_loading(context, params, 0);
}

static void on_attached(void *context, json_t *result, const struct error *err)
{
    struct page *page = context;
    page->attaching = NULL;
    if (err)
        page->setup.lost(page->setup.context, err);
    else
        page->setup.attached(page->setup.context);
}

struct cdp *page_connect_aside(const struct page *page, size_t message_max, cdp_lost_fn *lost, void *context)
{
    return cdp_connect(page->setup.dial(page->setup.context), page->path, message_max, false, lost, context);
}

struct page *page_connect(const char *path, const struct page_setup *setup)
{
    struct page *page = NEW(struct page);
    *page = (struct page){*setup, xstrdup(path), .references = 1, .iframes = json_object()};
    /* A page decides the size of some events, as with a frame's name, and must not end the browser so. */
    page->cdp =
        cdp_connect(setup->dial(setup->context), path, MESSAGE_MAX, true, setup->lost, setup->context);
    cdp_subscribe(page->cdp, "Target.attachedToTarget", on_target_attached, page);
    cdp_subscribe(page->cdp, "Target.detachedFromTarget", on_target_detached, page);
    cdp_subscribe(page->cdp, "Target.targetInfoChanged", on_target_changed, page);
    cdp_subscribe(page->cdp, "Page.javascriptDialogOpening", on_dialog_opening, page);
    cdp_subscribe(page->cdp, "Page.javascriptDialogClosed", on_dialog_closed, page);
    cdp_subscribe(page->cdp, "Inspector.targetCrashed", on_crashed, page);
    cdp_subscribe(page->cdp, "Inspector.targetReloadedAfterCrash", on_reloaded, page);
    cdp_subscribe(page->cdp, "Page.frameRequestedNavigation", on_loading, page);
    cdp_subscribe(page->cdp, "Page.frameStartedLoading", on_loading, page);
    cdp_subscribe(page->cdp, "Page.frameStoppedLoading", on_loaded, page);
    cdp_send(page->cdp, NULL, "Target.setDiscoverTargets",
             json_pack("{sb s[{ss}]}", "discover", true, "filter", "type", "page"));
    page->attaching = cdp_call(page->cdp, NULL, "Target.setAutoAttach", cdp_auto_attach_params("page", true),
                               ATTACH_MS, on_attached, page);
    return page;
}

void page_close(struct page *page, const struct error *why)
{
    if (!page)
        return;
    page->failure = NEW(struct error);
    *page->failure = *why;
    cdp_cancel(TAKE(page->attaching));
    cdp_close(page->cdp, why);
    while (page->tab_count > 0)
        free_tab(page->tabs[--page->tab_count]);
    page_unref(page);
}

struct page *page_ref(struct page *page)
{
    page->references++;
    return page;
}

void page_unref(struct page *page)
{
    if (--page->references > 0)
        return;
    cdp_destroy(page->cdp);
    json_decref(page->iframes);
    free(page->path);
    free(page->observers);
    free(page->failure);
    free(page);
}
