/*
 * CDP has no event for a frame that has reached the screen. But Page.captureScreenshot forces a frame, and
 * copies it only once it has been presented, so its answer is that sign. Chromium refuses it while a
 * navigation swaps renderers, and while a new window has no surface.
 */
#include "confined/tools/browser/page_drawn.h"

#include "lib/base/text.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    LOAD_MS = 3000,
    STALLED_MS = 250, /* a tab that was given up on does not hold up every later picture */
    LOOK_MS = 10,
    INPUT_MS = 1500, /* a page may have replaced requestAnimationFrame */
};

struct page_drawn {
    struct page *page;
    struct cdp_call *call;
    char tab[CDP_ID_SIZE]; /* that was asked last */
    uint64_t change;       /* the last that its answer will show */
    bool answered;
    struct timer *look;
    int64_t started, patience, deadline;
    page_drawn_fn *fn;
    void *context;
};

bool page_is_too_early(const struct page *page, int64_t asked)
{
    const struct tab *tab = page_active_tab(page);
    return tab && tab->loading_since > 0 && loop_now() < MIN(tab->loading_since, asked) + LOAD_MS;
}

void page_drawn_cancel(struct page_drawn *wait)
{
    if (!wait)
        return;
    cdp_cancel(wait->call);
    timer_destroy(wait->look);
    page_unref(wait->page);
    free(wait);
}

static void finish(struct page_drawn *wait, bool drawn)
{
    struct page_drawn ended = *wait;
    page_showing(wait->page)->stalled = !drawn;
    page_showing(wait->page)->had_input = false;
    page_drawn_cancel(wait);
    ended.fn(ended.context, drawn);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct page_drawn *wait = context;
    wait->call = NULL;
    wait->answered = !err;
    timer_start(wait->look, err ? LOOK_MS : 0);
}

static void on_input_handled(void *context, json_t *result, const struct error *err)
{
    struct page_drawn *wait = context;
    wait->call = NULL;
    page_showing(wait->page)->had_input = false;
    timer_start(wait->look, 0);
}

static void ask(struct page_drawn *wait, const struct tab *tab)
{
    snprintf(wait->tab, sizeof(wait->tab), "%s", tab->id);
    /* A page handles its input before it draws, so by then it has begun any load that a click asked for. */
    json_t *script = page_showing(wait->page)->had_input ? page_script("next_frame", IGNORE_ERROR) : NULL;
    if (script) {
        wait->call = cdp_call(page_cdp(wait->page), tab->session, "Runtime.evaluate",
                              json_pack("{so sb}", "expression", script, "awaitPromise", true), INPUT_MS,
                              on_input_handled, wait);
        return;
    }
    wait->change = page_showing(wait->page)->changes;
    wait->call = cdp_call(page_cdp(wait->page), tab->session, "Page.captureScreenshot",
                          json_pack("{ss si sb}", "format", "jpeg", "quality", 1, "optimizeForSpeed", true),
                          wait->patience, on_answer, wait);
}

static void look(void *context)
{
    struct page_drawn *wait = context;
    struct page_showing *showing = page_showing(wait->page);
    const struct tab *tab = page_active_tab(wait->page);
    if (!tab || tab->hidden || tab->crashed || page_dialog_tab(wait->page, tab)) {
        finish(wait, true);
        return;
    }
    bool too_early = page_is_too_early(wait->page, wait->started);
    if (too_early || !streq(wait->tab, tab->id)) {
        cdp_cancel(TAKE(wait->call));
        wait->answered = false;
    }
    if (wait->answered)
        showing->shown = MAX(showing->shown, wait->change);
    timer_start(wait->look, LOOK_MS);
    if (too_early)
        wait->deadline = loop_now() + wait->patience;
    else if (wait->answered || showing->shown == showing->changes)
        finish(wait, true);
    else if (loop_now() >= (showing->stalled ? wait->started + STALLED_MS : wait->deadline))
        finish(wait, false);
    else if (!wait->call)
        ask(wait, tab);
}

struct page_drawn *page_drawn_await(struct page *page, int64_t milliseconds, page_drawn_fn *fn, void *context)
{
    struct page_drawn *wait = NEW(struct page_drawn);
    *wait = (struct page_drawn){.page = page_ref(page),
                                .look = timer_after(0, look, wait),
                                .started = loop_now(),
                                .patience = milliseconds,
                                .deadline = loop_now() + milliseconds,
                                .fn = fn,
                                .context = context};
    return wait;
}
