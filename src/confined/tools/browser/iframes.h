/*
 * Sessions for frames that run in another process than their parent, at any depth. Each has the Page
 * domain enabled. An earlier subscriber to Target.attachedToTarget reaches one before its first script.
 */
#pragma once

#include "confined/tools/browser/page.h"

struct frames;

/* Straight after page_connect(). */
struct frames *frames_create(struct page *page);
/* Only when the page is about to be closed. Accepts NULL. */
void frames_destroy(struct frames *frames);

/* NULL if the frame has no session of its own, and so shares its parent's. */
const char *frames_session(const struct frames *frames, const char *frame_id);
