/* Loading a URL in a tab. */
#pragma once

#include "confined/tools/browser/page.h"

struct load;
/* `err` is NULL on success. */
typedef void load_fn(void *context, const struct error *err);

/*
 * Takes a URL as people type it. Fails if no document arrives within 30 s, or if Hutch's proxy answers in
 * place of the site. Once one has arrived, it succeeds when the page has loaded, or after 10 s if some part
 * of it never does.
 */
struct load *page_load(struct page *page, const struct tab *tab, const char *url, load_fn *done,
                       void *context);

struct destination {
    enum {
        GO_TO_URL,
        GO_TO_ENTRY,
        GO_RELOAD,
    } kind;
    const char *url; /* for the last two, only to name it in an error */
    int64_t entry;   /* an id from Page.getNavigationHistory */
};

struct load_outcome {
    int status;    /* of the last document that the network gave, or 0 */
    bool download; /* why it failed */
};

/* The same, with more places to go. `outcome`, zeroed, must last as long as the load. It may be NULL. */
struct load *page_go(struct page *page, const struct tab *tab, const struct destination *destination,
                     struct load_outcome *outcome, load_fn *done, void *context);
/* No callback follows. Accepts NULL. */
void load_cancel(struct load *load);

/*
 * A URL as people type it, without surrounding space, and with a scheme if it has none: file for an absolute
 * path, http for an IP address, a local name or a port other than 443, and otherwise https. To be freed.
 */
char *typed_url_complete(const char *text);
