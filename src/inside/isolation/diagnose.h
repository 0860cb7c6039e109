/* Why this machine will not build a sandbox. Each adds the cause and its remedy to `err`, and returns -1. */
#pragma once

#include "lib/base/error.h"

/* Creating the namespaces failed, or the first use of the rights that they should give. */
int diagnose_namespaces(struct error *err);
/* Mounting a new /proc failed. */
int diagnose_proc(struct error *err);
