/*
 * The page driver: a browser's tabs, one of which is active and serves as the screen.
 *
 * The newest tab becomes active, whoever opened it, and when it closes the one that was active before it
 * takes over. Each tab is held to the window's size before its first script runs. Tools work by making
 * calls, and subscribing to events, on page_cdp() with a tab's session; the Page domain is enabled in each.
 */
#pragma once

#include "confined/tools/browser/cdp.h"
#include "confined/tools/core/picture.h"

struct page;

RECORD(dialog, (TEXT, type, .required = true), (TEXT, message, .required = true),
       (TEXT, default_text, .key = "default", .required = true));

/* A pointer to one lasts only until the loop turns: across a wait, keep a copy of its id. */
struct tab {
    char id[CDP_ID_SIZE]; /* the target's id, which is also that of its main frame */
    char session[CDP_ID_SIZE];
    char context[CDP_ID_SIZE]; /* the browser context's id */
    char *url, *title;         /* hostile; `url` is empty until something has been loaded */
    bool crashed;              /* its renderer died, and answers no call until the tab loads a page again */
    bool hidden;               /* on a display, by its own account */
    int64_t loading_since;     /* by loop_now(), or 0 if its main frame is not loading */
    json_t *dialog;            /* a struct dialog, while one is open */
    unsigned family;           /* shared by a tab and the popups that can script it */
    unsigned loads;            /* page_load.c's count of those under way */
    /* The rest is page.c's own. */
    struct page *page;
    struct cdp_call *finding_window;
    uint64_t activated; /* the tab with the highest is active */
};

struct page_setup {
    struct size size;
    bool windowed; /* on a display: each tab has its window's size, and `size` is the display's */
    /* Opens a stream to the debugging port. */
    struct stream *(*dial)(void *context);
    /* The tabs that were already open are known. */
    void (*attached)(void *context);
    cdp_lost_fn *lost;
    void *context;
};

struct page *page_connect(const char *path, const struct page_setup *setup);
/* For the owner, whose reference it drops. No tab is left, and every call fails with `why`. */
void page_close(struct page *page, const struct error *why);
/* An operation that waits holds a reference, which keeps the page and its cdp safe to use after that. */
struct page *page_ref(struct page *page);
void page_unref(struct page *page);
/* Why the page was closed, or NULL. */
const struct error *page_failure(const struct page *page);

struct cdp *page_cdp(const struct page *page);
/* Another connection to the same browser, which is the caller's to close. */
struct cdp *page_connect_aside(const struct page *page, size_t message_max, cdp_lost_fn *lost, void *context);
struct size page_size(const struct page *page);
/* The text of share/page/NAME.js, as a new string, or NULL. */
json_t *page_script(const char *name, struct error *err);

/* Each returns NULL if there is no such tab. Tabs are indexed in the order that they were opened. */
const struct tab *page_active_tab(const struct page *page);
const struct tab *page_tab_at(const struct page *page, size_t index);
const struct tab *page_find_tab(const struct page *page, const char *id);
const struct tab *page_find_session(const struct page *page, const char *session);
/* Of a frame in another process than its parent, at any depth. NULL if it shares its parent's. */
const char *page_iframe_session(const struct page *page, const char *frame_id);
/* The active tab, or NULL and an error if there is none or it has crashed. */
const struct tab *page_live_tab(const struct page *page, struct error *err);
void page_crash_error(struct error *err);
/*
 * The tab whose dialog holds up `tab`, if any: itself, or one of its family, whose scripts may share its
 * thread. Accepts NULL.
 */
const struct tab *page_dialog_tab(const struct page *page, const struct tab *tab);
/* Takes a tab's URL and title from a TargetInfo. */
void page_update_tab(struct page *page, const struct cdp_target *target);

/* How far a display lags behind the active tab. See page_drawn.h. */
struct page_showing {
    uint64_t changes; /* counts what may have changed the picture: loads, selected tabs, and tools' actions */
    uint64_t shown;   /* the last of those that is known to be on the display */
    bool stalled;     /* the last wait for this tab's document was given up */
    bool had_input;   /* the display has, since its last capture */
};
struct page_showing *page_showing(struct page *page);

/* Makes a tab the active one, and brings it to the front: a hidden tab does not paint. */
void page_activate(struct page *page, const struct tab *tab);
/* On a display: a tab has come to the front or left it, by whatever means. The active tab follows. */
void page_note_shown(struct page *page, const struct tab *tab, bool shown);
/* Puts a tab back to the window's size, after another CDP client has changed it. */
void page_restore_size(struct page *page, const struct tab *tab);

enum tab_event {
    TAB_OPENED, /* calls made now reach a new tab before its first script */
    TAB_ACTIVATED,
    TAB_CLOSED,
};
/* Lasts until page_close(). It hears of every tab if added straight after page_connect(). */
typedef void page_observer_fn(void *context, enum tab_event event, const struct tab *tab);
void page_observe(struct page *page, page_observer_fn *fn, void *context);
