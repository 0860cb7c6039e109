/* Keeps secrets out of the hostile response to one request: its heads, its body, and what follows an upgrade.
 */
#pragma once

#include "confined/secrets/mask_set.h"
#include "lib/http/filter.h"

/* Also changes `request`, so that it asks for nothing that cannot be checked. `set` is borrowed. */
struct http_filter *reply_filter_create(const struct mask_set *set, struct http_head *request);
