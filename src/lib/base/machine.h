/* Hutch's programs for each architecture: ours in libexec/hutch, and others' in libexec/hutch/MACHINE. */
#pragma once

#include "lib/base/error.h"

/* The path of the one for a machine such as "aarch64", which may be hostile. To be freed. */
char *machine_program(const char *machine, const char *name, struct error *err);
