/* The services, each defined in the file of its name. */
#pragma once

#include "confined/keeper/services/service.h"

extern struct service display_service, desktop_service, browser_service, ide_service, recorder_service,
    apps_service;
