/* Showing a page in the user's own browser. */
#pragma once

#include <stdbool.h>

/* Tries the commands of $BROWSER, then xdg-open. False if none took the URL. */
bool opener_show(const char *url);
