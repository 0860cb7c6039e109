#include "computer/computer.h"

#include "base/text.h"
#include "computer/downloads.h"
#include "computer/evaluate.h"
#include "computer/job.h"
#include "computer/screenshot.h"
#include "computer/tabs.h"

/* Each file of tools exports a table. */
static const struct tool *const tables[] = {
    download_tools,
    screenshot_tools,
    tabs_tools,
    evaluate_tools,
};

const struct tool *tool_find(const char *name)
{
    FOR_EACH(table, tables)
        for (const struct tool *tool = *table; tool->name; tool++)
            if (streq(tool->name, name))
                return tool;
    return NULL;
}

struct computer *computer_create(void)
{
    struct computer *computer = NEW(struct computer);
    TAILQ_INIT(&computer->jobs);
    return computer;
}

void computer_attach_page(struct computer *computer, struct page *page)
{
    computer->page = page;
}

void computer_detach_page(struct computer *computer, const struct error *why)
{
    while (!TAILQ_EMPTY(&computer->jobs))
        job_fail(TAILQ_FIRST(&computer->jobs), why);
    computer->page = NULL;
}
