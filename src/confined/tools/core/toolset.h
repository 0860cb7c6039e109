/* What a sandbox's tools work on: its screen, its browser, and the tool calls that are running on them. */
#pragma once

#include "confined/link/link.h"
#include "confined/tools/browser/page.h"

#include <sys/queue.h>

struct downloads;
struct console;
struct job;
struct screen;

struct toolset {
    const struct guest_link *guest;
    struct page *page;           /* NULL while no browser runs */
    struct downloads *downloads; /* the browser service's, set while there is a page */
    struct screen *tab_screen;   /* the page's active tab; NULL without a page */
    struct screen *screen;       /* what the computer_* tools work on, or NULL */
    struct refs *refs;           /* NULL without a page */
    struct console *console;     /* NULL without a page */
    TAILQ_HEAD(, job) jobs;      /* in the order of arrival */
    bool locked_out;             /* a person has control */
    int64_t returned_ms;         /* when one last handed it back, by the wall clock, or 0 */
};

enum {
    TOOL_INPUT = 1 << 0,   /* waits for the input calls that arrived before it */
    TOOL_BROWSER = 1 << 1, /* works on the browser, whatever the screen is */
    TOOL_DESPITE_DIALOG =
        1 << 2, /* needs no answer from the page, so neither a dialog nor a crash stops it */
};

/* The first step of each tool. */
typedef void tool_fn(struct job *job);
tool_fn run_browser_click, run_browser_console, run_browser_dialog, run_browser_downloads,
    run_browser_evaluate, run_browser_fill, run_browser_navigate, run_browser_read, run_browser_tabs,
    run_browser_upload, run_computer_screenshot, run_computer_wait, run_input;

struct tool {
    const char *name;
    tool_fn *run;
    unsigned flags;
};

struct toolset *toolset_create(const struct guest_link *guest);
/* Straight after page_connect(), so that no tab is missed. The page stays the caller's. */
void toolset_attach_page(struct toolset *toolset, struct page *page);
/* Before page_close(). Calls that need the page fail with `why`. */
void toolset_detach_page(struct toolset *toolset, const struct error *why);

/* Takes over a display's screen, which is then the screen in place of the active tab. */
void toolset_attach_display(struct toolset *toolset, struct screen *screen);
/* Destroys it. Every call fails with `why`. */
void toolset_detach_display(struct toolset *toolset, const struct error *why);

/* Fails every call with human_has_control, now and until let in, and releases the keys and buttons held. */
void toolset_lock_out(struct toolset *toolset);
/* What pages logged before `returned_ms` stays unreadable. */
void toolset_let_in(struct toolset *toolset, int64_t returned_ms);

const struct tool *tool_find(const char *name);
/* Takes over `client`, and answers it. `arguments` are valid, have their defaults, and are borrowed. */
void toolset_call(struct toolset *toolset, const struct tool *tool, json_t *arguments,
                  struct channel *client);
