/* browser_navigate and browser_tabs. */
#include "confined/tools/browser/page_load.h"
#include "confined/tools/core/job.h"
#include "lib/base/text.h"
#include "model/arguments.h"

enum {
    DESCRIBE_MS = 2000, /* a page that is busy for longer is described by what the browser knows of it */
    CLOSE_MS = 10000,
};

RECORD(whereabouts, (TEXT, url), (TEXT, title), (INTEGER, status));
RECORD(history_entry, (INTEGER, id), (TEXT, url, .required = true));
RECORD(history, (INTEGER, current, .key = "currentIndex"), (LIST(history_entry), entries));
RECORD(cdp_targets, (LIST(cdp_target), all, .key = "targetInfos"));

/* Without one, it ends the job. */
static const struct tab *own_tab(struct job *job)
{
    const struct tab *tab = page_find_tab(job->toolset->page, job->tab);
    if (!tab)
        job_refuse(job, ERR_NOT_FOUND, "the tab was closed");
    return tab;
}

static void cancel_load(void *load)
{
    load_cancel(load);
}

/* A download is no failure: the tab stays where it was. */
static void on_loaded(void *context, const struct error *err)
{
    struct job *job = context;
    const struct load_outcome *outcome = job->state;
    steps_resume(&job->steps, NULL, outcome->download ? NULL : err);
}

/* The outcome is the job's state. */
static void start_load(struct job *job, struct destination destination, job_step *next)
{
    const struct tab *tab = own_tab(job);
    if (!tab)
        return;
    job->state = NEW(struct load_outcome);
    steps_await(&job->steps, cancel_load,
                page_go(job->toolset->page, tab, &destination, job->state, on_loaded, job),
                job_then(job, next));
}

static void on_described(struct job *job, json_t *answer)
{
    const struct tab *tab = own_tab(job);
    if (!tab)
        return;
    const struct load_outcome *outcome = job->state;
    RECORD_FROM(whereabouts, seen, json_object_get(json_object_get(answer, "result"), "value"));
    /* No response arrives for a move within a document, or to one that the browser has kept alive. */
    json_int_t status = outcome->status ?: seen.status;
    job_finish(job, json_pack("{ss ss so? so*}", "url", seen.url ?: tab->url, "title",
                              seen.title ?: tab->title, "status", status ? json_integer(status) : NULL,
                              "download", outcome->download ? json_true() : NULL));
}

static void on_navigated(struct job *job, json_t *unused)
{
    const struct tab *tab = own_tab(job);
    json_t *script = tab ? job_page_script(job, "whereabouts") : NULL;
    if (script)
        job_ask(job, page_cdp(job->toolset->page), tab->session, "Runtime.evaluate",
                json_pack("{so sb}", "expression", script, "returnByValue", true), DESCRIBE_MS, on_described);
}

/* The dialog is the old page's, which asks whether to leave, or the new one's. */
static void on_dialog_while_navigating(struct job *job, json_t *dialog)
{
    const struct load_outcome *outcome = job->state;
    const struct tab *tab = own_tab(job);
    if (tab)
        job_finish(job, json_pack("{ss ss so? sO}", "url", tab->url, "title", tab->title, "status",
                                  outcome && outcome->status ? json_integer(outcome->status) : NULL, "dialog",
                                  dialog));
}

static void on_history(struct job *job, json_t *result)
{
    RECORD_FROM(history, history, result);
    const char *to = json_get_string(job->arguments, "to", "");
    size_t index = streq(to, "back") ? (size_t)history.current - 1 : (size_t)history.current + 1;
    const struct history_entry *entry = index < history.entries.count ? &history.entries.items[index] : NULL;
    if (entry)
        start_load(job, (struct destination){GO_TO_ENTRY, entry->url, entry->id}, on_navigated);
    else
        job_refuse(job, ERR_NOT_FOUND, "the tab's history has no page to go %s to", to);
}

static json_t *tab_list(struct job *job)
{
    const struct page *page = job->toolset->page;
    const struct tab *active = page_active_tab(page), *tab;
    json_t *tabs = json_array();
    for (size_t i = 0; (tab = page_tab_at(page, i)); i++)
        json_array_append_new(tabs, json_pack("{ss ss ss sb so* sO*}", "id", tab->id, "url", tab->url,
                                              "title", tab->title, "active", tab == active, "crashed",
                                              tab->crashed ? json_true() : NULL, "dialog", tab->dialog));
    return json_pack("{so}", "tabs", tabs);
}

static void on_targets(struct job *job, json_t *result)
{
    RECORD_FROM(cdp_targets, targets, result);
    FOR_EACH_ITEM(target, targets.all)
        page_update_tab(job->toolset->page, target);
    job_finish(job, tab_list(job));
}

/* No event tells of a new title, so ask. */
static void list_tabs(struct job *job, json_t *unused)
{
    job_cdp(job, NULL, "Target.getTargets", NULL, on_targets);
}

static void on_dialog_in_new_tab(struct job *job, json_t *dialog)
{
    job_finish(job, tab_list(job));
}

static void fill_new_tab(struct job *job, json_t *unused)
{
    const char *url = json_get_string(job->arguments, "url", NULL);
    bool navigates = job->tool->run == run_browser_navigate;
    job->on_dialog = navigates ? on_dialog_while_navigating : on_dialog_in_new_tab;
    if (url)
        start_load(job, (struct destination){GO_TO_URL, url}, navigates ? on_navigated : list_tabs);
    else
        list_tabs(job, NULL);
}

/*
 * Chromium attaches us to a new tab before it answers. Another client, such as Playwright, holds the tab
 * while it sets it up, and a navigation that begins meanwhile can crash the renderer.
 */
static void on_new_tab(struct job *job, json_t *created)
{
    job_keep_to_tab(job, json_get_string(created, "targetId", ""));
    const struct tab *tab = own_tab(job);
    if (tab)
        job_try_cdp(job, tab->session, "Runtime.evaluate", json_pack("{ss}", "expression", "0"),
                    fill_new_tab);
}

static void open_tab(struct job *job)
{
    job_cdp(job, NULL, "Target.createTarget", json_pack("{ss}", "url", "about:blank"), on_new_tab);
}

void run_browser_navigate(struct job *job)
{
    RECORD_FROM(args_browser_navigate, args, job->arguments);
    const char *url = args.url, *to = args.to;
    const struct tab *tab = page_active_tab(job->toolset->page);
    if (tab)
        job_keep_to_tab(job, tab->id);

    job->on_dialog = on_dialog_while_navigating;
    if (!url == !to)
        job_refuse(job, ERR_INVALID_ARGUMENT, "give exactly one of url and to");
    else if (!tab && url)
        open_tab(job);
    else if (!tab)
        job_live_tab(job);
    else if (url)
        start_load(job, (struct destination){GO_TO_URL, url}, on_navigated);
    else if (streq(to, "reload"))
        start_load(job, (struct destination){GO_RELOAD, tab->url}, on_navigated);
    else
        job_cdp(job, tab->session, "Page.getNavigationHistory", NULL, on_history);
}

static void unsubscribe(void *context)
{
    const struct job *job = context;
    cdp_unsubscribe(page_cdp(job->toolset->page), job);
}

static void on_some_tab_closed(void *context, const char *session, json_t *params)
{
    struct job *job = context;
    if (page_find_tab(job->toolset->page, job->tab))
        return;
    steps_cancel(&job->steps);
    timer_stop(job->timer);
    list_tabs(job, NULL);
}

static void on_close_overdue(struct job *job, json_t *result)
{
    job_refuse(job, ERR_TIMEOUT, "the tab did not close within %d s", CLOSE_MS / 1000);
}

static void close_tab(struct job *job, const struct tab *tab)
{
    struct cdp *cdp = page_cdp(job->toolset->page);
    job_keep_to_tab(job, tab->id);
    cdp_send(cdp, NULL, "Target.closeTarget", json_pack("{ss}", "targetId", tab->id));
    cdp_subscribe(cdp, "Target.detachedFromTarget", on_some_tab_closed, job);
    steps_await(&job->steps, unsubscribe, job, NULL);
    job_sleep(job, CLOSE_MS, on_close_overdue);
}

void run_browser_tabs(struct job *job)
{
    struct page *page = job->toolset->page;
    RECORD_FROM(args_browser_tabs, args, job->arguments);
    const char *action = args.action, *id = args.id;
    const struct tab *tab = id ? page_find_tab(page, id) : page_active_tab(page);
    bool opens = streq(action, "new"), lists = streq(action, "list"), selects = streq(action, "select");

    if (!opens && args.url) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "url goes only with the action new");
    } else if (id && (opens || lists)) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "id goes only with the actions select and close");
    } else if (!id && selects) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "the action select needs an id");
    } else if (opens) {
        open_tab(job);
    } else if (lists) {
        list_tabs(job, NULL);
    } else if (!tab) {
        struct error err;
        id ? fail(&err, ERR_NOT_FOUND, "no tab has the id \"%s\"", id)
           : fail(&err, ERR_NOT_FOUND, "no tab is open");
        error_hint(&err, "browser_tabs with no arguments lists the tabs");
        job_fail(job, &err);
    } else if (selects) {
        page_activate(page, tab);
        list_tabs(job, NULL);
    } else {
        close_tab(job, tab);
    }
}
