/* The display: one Xvnc, which a live browser and a desktop share. */
#pragma once

#include "confined/keeper/services/rows.h"
#include "confined/tools/core/picture.h"

#define DISPLAY_PROGRAM "Xtigervnc"
#define DISPLAY_PACKAGE "tigervnc-standalone-server"

/* The --size of the display, or of a service that may stand on it. */
struct size display_size(const struct service *service);
/* For a start that will use the display: takes over the size of its `other` user, or refuses another. */
int display_settle_size(const struct service *other, json_t *arguments, struct error *err);
