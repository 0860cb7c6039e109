/*
 * A guest in a container or machine that it did not build, where it isolates nothing. It is started as
 * `hutch-guest adopted ID` with the descriptors of launch.h.
 */
#pragma once

#include "lib/base/error.h"
#include "model/protocol/inside.h"

#define ADOPTED_ARGUMENT "adopted"
/* Has the ID in all that the guest runs, by which they are found once their ancestors have been killed. */
#define ADOPTED_VARIABLE "HUTCH_INSTANCE"

/* The user and group of services in a root container, whom nearly every image knows. */
#define SERVICE_NAME "nobody"
enum {
    SERVICE_ID = 65534
};

/* Whether we are a root that can become SERVICE_ID, and manage its files and processes. */
bool adoption_can_demote(void);
/* Becomes that user for good. */
int adoption_demote(struct error *err);

/* Marks INSIDE_RUNTIME as a guest's. */
#define RUNTIME_LOCK INSIDE_RUNTIME "/guest.lock"

/* Makes INSIDE_RUNTIME afresh, and keeps it this process's for as long as that lives. */
int adoption_take_runtime(struct error *err);
/* Removes that folder, if an adopted guest has left it behind. */
void adoption_clear_runtime(void);
