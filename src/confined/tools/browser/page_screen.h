/* A browser's active tab as a screen. */
#pragma once

#include "confined/tools/browser/page.h"
#include "confined/tools/core/screen.h"
#include "confined/tools/input/events.h"

/* Destroy it before page_close(). */
struct screen *page_screen_create(struct page *page);

/* The picture is white, and says why, with no tab open, or if it paints nothing in 3 s (1 s with no URL). */
void page_capture(struct page *page, const struct capture_request *request, struct steps *steps,
                  channel_done_fn *next);

/* An event as parameters for CDP's Input domain. `state` already has the event applied. */
json_t *mouse_event_params(const struct input_event *event, const struct input_state *state);
json_t *key_event_params(const struct input_event *event, const struct input_state *state, bool repeated);
