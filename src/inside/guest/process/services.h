/* The programs that the guest supervises. */
#pragma once

#include "lib/io/mux.h"

/* Who is told of changes; NULL when it has gone. */
void services_set_keeper(struct mux *mux);
/* A guest_service for each name. */
json_t *services_report(void);
/* The sandbox is stopping: from now on, a service that ends was asked to. */
void services_expect_shutdown(void);
