#include "confined/tools/core/toolset.h"

#include "confined/tools/browser/console.h"
#include "confined/tools/browser/dialog.h"
#include "confined/tools/browser/page_screen.h"
#include "confined/tools/browser/refs.h"
#include "lib/base/text.h"

static const struct tool tools[] = {
    {"browser_click", run_browser_click, TOOL_INPUT | TOOL_BROWSER},
    {"browser_console", run_browser_console, TOOL_BROWSER | TOOL_DESPITE_DIALOG},
    {"browser_dialog", run_browser_dialog, TOOL_BROWSER | TOOL_DESPITE_DIALOG},
    {"browser_downloads", run_browser_downloads, TOOL_BROWSER | TOOL_DESPITE_DIALOG},
    {"browser_evaluate", run_browser_evaluate, TOOL_BROWSER},
    {"browser_fill", run_browser_fill, TOOL_INPUT | TOOL_BROWSER},
    {"browser_navigate", run_browser_navigate, TOOL_BROWSER},
    {"browser_read", run_browser_read, TOOL_BROWSER},
    {"browser_tabs", run_browser_tabs, TOOL_BROWSER | TOOL_DESPITE_DIALOG},
    {"browser_upload", run_browser_upload, TOOL_INPUT | TOOL_BROWSER},
    {"computer_action", run_input, TOOL_INPUT},
    {"computer_click", run_input, TOOL_INPUT},
    {"computer_drag", run_input, TOOL_INPUT},
    {"computer_key", run_input, TOOL_INPUT},
    {"computer_keyboard_down", run_input, TOOL_INPUT},
    {"computer_keyboard_up", run_input, TOOL_INPUT},
    {"computer_pointer_down", run_input, TOOL_INPUT},
    {"computer_pointer_move", run_input, TOOL_INPUT},
    {"computer_pointer_position", run_input, TOOL_INPUT},
    {"computer_pointer_up", run_input, TOOL_INPUT},
    {"computer_screenshot", run_computer_screenshot},
    {"computer_scroll", run_input, TOOL_INPUT},
    {"computer_type", run_input, TOOL_INPUT},
    {"computer_wait", run_computer_wait, TOOL_DESPITE_DIALOG},
};

const struct tool *tool_find(const char *name)
{
    FOR_EACH(tool, tools)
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
