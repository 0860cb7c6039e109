/* Chromium's /json pages, as a client of the gateway should see them. */
#pragma once

#include <stddef.h>

/* Points each WebSocket URL at `base`. To be freed; NULL if `body` is not JSON. */
char *cdp_listing_rewrite(const char *body, size_t length, const char *base);
