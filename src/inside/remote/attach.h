/* The operation `attach`: stdin and stdout become the stream to the guest. */
#pragma once

#include "host/placement/placement.h"

/* Returns the exit status, once either side has ended. */
int remote_end_attach(const struct placement *placement, const struct site *site);
