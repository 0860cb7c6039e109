/* The desktop service: a session bus and Xfce on the display. */
#pragma once

#include "confined/keeper/services/service.h"

extern const struct service_kind desktop_service;

/* The desktop, if it is starting or ready. */
const struct service *desktop_if_up(void);
