/* The programs that the guest supervises. */
#pragma once

#include "lib/base/json.h"

/* Name to {status, detail, captures}. */
json_t *services_report(void);
/* The sandbox is stopping: from now on, a service that ends was asked to. */
void services_expect_shutdown(void);
