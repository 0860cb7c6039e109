/*
 * CDP has no event for a frame that has reached the screen. But Page.captureScreenshot forces a frame, and
 * copies it only once it has been presented, so its answer is that sign. Chromium refuses it while a
 * navigation swaps renderers, and while a new window has no surface.
 */
#include "confined/tools/browser/page_drawn.h"

#include "confined/tools/browser/page_script.h"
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
    char tab[sizeof(((struct tab *)0)->id)]; /* that was asked last */
    uint64_t change;                         /* the last that its answer will show */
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

void page_drawn_cancel(struct page_drawn *paint)
{
    if (!paint)
        return;
    cdp_cancel(paint->call);
    timer_destroy(paint->look);
    page_unref(paint->page);
    free(paint);
}

static void finish(struct page_drawn *paint, bool painted)
{
    struct page_drawn ended = *paint;
    page_showing(paint->page)->stalled = !painted;
    page_showing(paint->page)->had_input = false;
    page_drawn_cancel(paint);
    ended.fn(ended.context, painted);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct page_drawn *paint = context;
    paint->call = NULL;
    paint->answered = !err;
    timer_start(paint->look, err ? LOOK_MS : 0);
}

static void on_input_handled(void *context, json_t *result, const struct error *err)
{
    struct page_drawn *paint = context;
    paint->call = NULL;
    page_showing(paint->page)->had_input = false;
    timer_start(paint->look, 0);
}

static void ask(struct page_drawn *paint, const struct tab *tab)
{
    snprintf(paint->tab, sizeof(paint->tab), "%s", tab->id);
    /* A page handles its input before it draws, so by then it has begun any load that a click asked for. */
    json_t *script =
        page_showing(paint->page)->had_input ? page_script("next_frame", &(struct error){0}) : NULL;
    if (script) {
        paint->call = cdp_call(page_cdp(paint->page), tab->session, "Runtime.evaluate",
                               json_pack("{so sb}", "expression", script, "awaitPromise", true), INPUT_MS,
                               on_input_handled, paint);
        return;
    }
    paint->change = page_showing(paint->page)->changes;
    paint->call = cdp_call(page_cdp(paint->page), tab->session, "Page.captureScreenshot",
                           json_pack("{ss si sb}", "format", "jpeg", "quality", 1, "optimizeForSpeed", true),
                           paint->patience, on_answer, paint);
}

static void look(void *context)
{
    struct page_drawn *paint = context;
    struct page_showing *showing = page_showing(paint->page);
    const struct tab *tab = page_active_tab(paint->page);
    if (!tab || tab->hidden || tab->crashed || page_dialog_tab(paint->page, tab)) {
        finish(paint, true);
        return;
    }
    bool too_early = page_is_too_early(paint->page, paint->started);
    if (too_early || !streq(paint->tab, tab->id)) {
        cdp_cancel(TAKE(paint->call));
        paint->answered = false;
    }
    if (paint->answered)
        showing->shown = MAX(showing->shown, paint->change);
    timer_start(paint->look, LOOK_MS);
    if (too_early)
        paint->deadline = loop_now() + paint->patience;
    else if (paint->answered || showing->shown == showing->changes)
        finish(paint, true);
    else if (loop_now() >= (showing->stalled ? paint->started + STALLED_MS : paint->deadline))
        finish(paint, false);
    else if (!paint->call)
        ask(paint, tab);
}

struct page_drawn *page_drawn_await(struct page *page, int64_t milliseconds, page_drawn_fn *fn, void *context)
{
    struct page_drawn *paint = NEW(struct page_drawn);
    *paint = (struct page_drawn){.page = page_ref(page),
                                 .look = timer_new(look, paint),
                                 .started = loop_now(),
                                 .patience = milliseconds,
                                 .deadline = loop_now() + milliseconds,
                                 .fn = fn,
                                 .context = context};
    timer_start(paint->look, 0);
    return paint;
}
