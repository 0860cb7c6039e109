/*
 * Sessions for frames that run in another process than their parent, at any depth. Each has the Page
 * domain enabled. An earlier subscriber to Target.attachedToTarget reaches one before its first script.
 */
#pragma once

#include "confined/tools/browser/page.h"

struct iframes;

/* Straight after page_connect(). */
struct iframes *iframes_create(struct page *page);
/* Only when the page is about to be closed. Accepts NULL. */
void iframes_destroy(struct iframes *frames);

/* NULL if the frame has no session of its own, and so shares its parent's. */
const char *iframes_session(const struct iframes *frames, const char *frame_id);
