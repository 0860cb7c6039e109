#include "confined/tools/browser/dialog.h"

#include "lib/base/text.h"
#include "model/arguments.h"

enum {
    SETTLE_MS = 500
};

static bool needs_page(const struct job *job)
{
    const struct toolset *toolset = job->toolset;
    return toolset->page && ((job->tool->flags & TOOL_BROWSER) || toolset->screen == toolset->tab_screen);
}

static const struct tab *dialog_tab(const struct page *page)
{
    return page_dialog_tab(page, page_active_tab(page));
}

json_t *dialog_in_the_way(const struct job *job)
{
    const struct tab *tab = needs_page(job) ? dialog_tab(job->toolset->page) : NULL;
    return tab ? tab->dialog : NULL;
}

void dialog_refuse(struct job *job, json_t *dialog)
{
    RECORD_FROM(dialog, open, dialog);
    struct error err;
    fail(&err, ERR_DIALOG_OPEN, "a dialog is open (%s): \"%.900s\"", open.type, open.message);
    error_hint(&err, "answer it with browser_dialog");
    job_fail(job, &err);
}

static void finish_with_dialog(struct job *job, json_t *dialog)
{
    job_finish(job, json_pack("{sO}", "dialog", dialog));
}

/* A job is taken to work on the active tab unless it has named its own. */
static const struct tab *tab_of(const struct job *job)
{
    return *job->tab ? page_find_tab(job->toolset->page, job->tab) : page_active_tab(job->toolset->page);
}

static void interrupt_jobs(struct toolset *toolset)
{
    for (struct job *job = TAILQ_FIRST(&toolset->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        const struct tab *tab = job->running && needs_page(job) ? tab_of(job) : NULL;
        const struct tab *blocker = page_dialog_tab(toolset->page, tab);
        if (!blocker)
            continue;
        if (job->result) /* all but the screenshot is done */
            finish_with_dialog(job, blocker->dialog);
        else if (job->on_dialog)
            job->on_dialog(job, blocker->dialog);
        else if (job->tool->flags & TOOL_DESPITE_DIALOG)
            continue;
        else if (job->tool->flags & TOOL_INPUT)
            finish_with_dialog(job, blocker->dialog);
        else
            dialog_refuse(job, blocker->dialog);
    }
}

static void on_opening(void *context, const char *session, json_t *params)
{
    interrupt_jobs(context);
}

static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    if (event == TAB_ACTIVATED)
        interrupt_jobs(context);
}

/* Chromium keeps the calls of a crashed tab waiting until it is reloaded. */
static void on_crashed(void *context, const char *session, json_t *params)
{
    struct toolset *toolset = context;
    const struct tab *tab = page_find_session(toolset->page, session);
    struct error err;
    page_crash_error(&err);
    for (struct job *job = TAILQ_FIRST(&toolset->jobs), *next; job && tab; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->running && needs_page(job) && !(job->tool->flags & TOOL_DESPITE_DIALOG) &&
            tab_of(job) == tab)
            job_fail(job, &err);
    }
}

void dialogs_watch(struct toolset *toolset)
{
    cdp_subscribe(page_cdp(toolset->page), "Page.javascriptDialogOpening", on_opening, toolset);
    cdp_subscribe(page_cdp(toolset->page), "Inspector.targetCrashed", on_crashed, toolset);
    page_observe(toolset->page, on_tab, toolset);
}

/* The script that was waiting runs on, and may open the next dialog before the page answers us. */
static void on_answered(struct job *job, json_t *result)
{
    struct page *page = job->toolset->page;
    const struct tab *tab = tab_of(job);
    if (!result && tab) {
        job_refuse(job, ERR_NOT_FOUND, "no dialog is open");
    } else if (!tab || page_dialog_tab(page, tab)) {
        job_finish(job, NULL);
    } else {
        job->on_dialog = finish_with_dialog;
        job_ask(job, page_cdp(page), tab->session, "Runtime.evaluate", json_pack("{ss}", "expression", "0"),
                SETTLE_MS, job_done);
    }
}

void run_browser_dialog(struct job *job)
{
    const struct tab *tab = dialog_tab(job->toolset->page);
    if (!tab) {
        job_refuse(job, ERR_NOT_FOUND, "no dialog is open in the active tab");
        return;
    }
    RECORD_FROM(args_browser_dialog, args, job->arguments);
    RECORD_FROM(dialog, dialog, tab->dialog);
    if (args.text && *args.text && !(args.accept && streq(dialog.type, "prompt"))) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "text goes only with accepting a prompt");
        return;
    }
    job_keep_to_tab(job, tab->id);
    job_try_cdp(job, tab->session, "Page.handleJavaScriptDialog",
                json_pack("{sb ss}", "accept", args.accept, "promptText", args.text ?: dialog.default_text),
                on_answered);
}
