/* The services, each defined in the file of its name, and what they offer each other. */
#pragma once

#include "confined/keeper/services/service.h"
#include "confined/tools/browser/page.h"

#define DISPLAY_PROGRAM "Xtigervnc"
#define DISPLAY_PACKAGE "tigervnc-standalone-server"

extern struct service display_service, desktop_service, browser_service, ide_service, recorder_service,
    apps_service;

/* The --size of the display, or of a service that may stand on it. */
struct size display_size(const struct service *service);
/* For a start that will use the display: takes over the size of its `other` user, or refuses another. */
int display_settle_size(const struct service *other, json_t *arguments, struct error *err);
/* Makes a live browser's window fill the display again, after a desktop has come or gone. */
void browser_fit_window(void);
/* From now on the active tab follows the one that a person selects. Call it straight after page_connect(). */
void browser_window_follow_tabs(struct page *page);
