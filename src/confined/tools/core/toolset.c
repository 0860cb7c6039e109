#include "confined/tools/core/toolset.h"

#include "confined/tools/browser/console.h"
#include "confined/tools/browser/dialog.h"
#include "confined/tools/browser/downloads.h"
#include "confined/tools/browser/element_tools.h"
#include "confined/tools/browser/evaluate.h"
#include "confined/tools/browser/iframes.h"
#include "confined/tools/browser/page_screen.h"
#include "confined/tools/browser/read.h"
#include "confined/tools/browser/refs.h"
#include "confined/tools/browser/tabs.h"
#include "confined/tools/core/job.h"
#include "confined/tools/core/screen.h"
#include "confined/tools/core/screenshot.h"
#include "confined/tools/input/input.h"
#include "lib/base/text.h"

/* Each file of tools exports a table. */
static const struct tool *const tables[] = {
    download_tools, screenshot_tools, input_tools, tabs_tools,    evaluate_tools,
    console_tools,  dialog_tools,     read_tools,  element_tools,
};

const struct tool *tool_find(const char *name)
{
    FOR_EACH(table, tables)
        for (const struct tool *tool = *table; tool->name; tool++)
            if (streq(tool->name, name))
                return tool;
    return NULL;
}

struct toolset *toolset_create(const struct guest_link *guest)
{
    struct toolset *toolset = NEW(struct toolset);
    toolset->guest = guest;
    TAILQ_INIT(&toolset->jobs);
    return toolset;
}

static void hide_console(struct toolset *toolset)
{
    if (toolset->console)
        console_ignore_before(toolset->console, toolset->locked_out ? INT64_MAX : toolset->returned_ms);
}

void toolset_attach_page(struct toolset *toolset, struct page *page)
{
    toolset->page = page;
    toolset->console = console_create(page);
    hide_console(toolset);
    dialogs_watch(toolset);
    toolset->tab_screen = page_screen_create(page);
    toolset->screen = toolset->screen ?: toolset->tab_screen;
    toolset->frames = iframes_create(page);
    toolset->refs = refs_create(arc4random());
}

/* Fails those that need the page, or with `all`, every one. */
static void fail_jobs(struct toolset *toolset, bool all, const struct error *why)
{
    for (struct job *job = TAILQ_FIRST(&toolset->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (all || (job->tool->flags & TOOL_BROWSER) || job->began_on_tab)
            job_fail(job, why);
    }
}

void toolset_attach_display(struct toolset *toolset, struct screen *screen)
{
    toolset->screen = screen;
}

void toolset_detach_display(struct toolset *toolset, const struct error *why)
{
    fail_jobs(toolset, true, why);
    toolset->screen->driver->destroy(toolset->screen);
    toolset->screen = toolset->tab_screen;
}

void toolset_detach_page(struct toolset *toolset, const struct error *why)
{
    fail_jobs(toolset, toolset->screen == toolset->tab_screen, why);
    if (toolset->screen == toolset->tab_screen)
        toolset->screen = NULL;
    if (toolset->tab_screen)
        toolset->tab_screen->driver->destroy(toolset->tab_screen);
    toolset->tab_screen = NULL;
    iframes_destroy(TAKE(toolset->frames));
    refs_destroy(TAKE(toolset->refs));
    console_destroy(TAKE(toolset->console));
    toolset->page = NULL;
}

static void let_go(struct screen *screen)
{
    AUTO_BATCH struct batch releases = {0};
    if (screen)
        batch_release_all(&screen->state, &releases);
    if (releases.count > 0)
        screen->driver->release(screen, &releases);
}

void toolset_lock_out(struct toolset *toolset)
{
    struct error why;
    fail_for_human(&why);
    toolset->locked_out = true;
    fail_jobs(toolset, true, &why);
    /* On a display, the tab only has a copy of the keys that are held. */
    let_go(toolset->screen);
    hide_console(toolset);
}

void toolset_let_in(struct toolset *toolset, int64_t returned_ms)
{
    if (toolset->locked_out && toolset->console)
        console_clear_pages(toolset->console);
    toolset->locked_out = false;
    toolset->returned_ms = returned_ms;
    hide_console(toolset);
}
