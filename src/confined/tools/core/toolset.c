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
    struct toolset *computer = NEW(struct toolset);
    computer->guest = guest;
    TAILQ_INIT(&computer->jobs);
    return computer;
}

static void hide_console(struct toolset *computer)
{
    if (computer->console)
        console_ignore_before(computer->console, computer->locked_out ? INT64_MAX : computer->returned_ms);
}

void toolset_attach_page(struct toolset *computer, struct page *page)
{
    computer->page = page;
    computer->console = console_create(page);
    hide_console(computer);
    dialogs_watch(computer);
    computer->tab_screen = page_screen_create(page);
    computer->screen = computer->screen ?: computer->tab_screen;
    computer->frames = iframes_create(page);
    computer->refs = refs_create(arc4random());
}

/* Fails those that need the page, or with `all`, every one. */
static void fail_jobs(struct toolset *computer, bool all, const struct error *why)
{
    for (struct job *job = TAILQ_FIRST(&computer->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (all || (job->tool->flags & TOOL_BROWSER) || job->began_on_tab)
            job_fail(job, why);
    }
}

void toolset_attach_display(struct toolset *computer, struct screen *screen)
{
    computer->screen = screen;
}

void toolset_detach_display(struct toolset *computer, const struct error *why)
{
    fail_jobs(computer, true, why);
    computer->screen->driver->destroy(computer->screen);
    computer->screen = computer->tab_screen;
}

void toolset_detach_page(struct toolset *computer, const struct error *why)
{
    fail_jobs(computer, computer->screen == computer->tab_screen, why);
    if (computer->screen == computer->tab_screen)
        computer->screen = NULL;
    if (computer->tab_screen)
        computer->tab_screen->driver->destroy(computer->tab_screen);
    computer->tab_screen = NULL;
    iframes_destroy(TAKE(computer->frames));
    refs_destroy(TAKE(computer->refs));
    console_destroy(TAKE(computer->console));
    computer->page = NULL;
}

static void let_go(struct screen *screen)
{
    AUTO_BATCH struct batch releases = {0};
    if (screen)
        batch_release_all(&screen->state, &releases);
    if (releases.count > 0)
        screen->driver->release(screen, &releases);
}

void toolset_lock_out(struct toolset *computer)
{
    struct error why;
    fail_for_human(&why);
    computer->locked_out = true;
    fail_jobs(computer, true, &why);
    /* On a display, the tab only has a copy of the keys that are held. */
    let_go(computer->screen);
    hide_console(computer);
}

void toolset_let_in(struct toolset *computer, int64_t returned_ms)
{
    if (computer->locked_out && computer->console)
        console_clear_pages(computer->console);
    computer->locked_out = false;
    computer->returned_ms = returned_ms;
    hide_console(computer);
}
