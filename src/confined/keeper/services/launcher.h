/*
 * The desktop's browser icon, xdg-open and $BROWSER: POST /launch on the inside port, with a Hutch-Url header
 * that may be empty. The caller is hostile, so it chooses the URL and nothing else about the browser.
 */
#pragma once

#include "confined/gateway/route.h"

/* `context` is the keeper. Takes over the client's stream, unless it fails. */
int launcher_serve(void *context, const struct admitted *request, struct error *err);
