/* The browser service: a headless Chromium in the sandbox, and the keeper's page driver on it. */
#pragma once

#include "computer/page.h"
#include "keeper/service.h"

extern const struct service_kind browser_service;

/* The page driver of a ready browser. */
struct page *browser_page(const struct service *service);
