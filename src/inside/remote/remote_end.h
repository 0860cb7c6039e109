/* The other end of a remote placement. On that machine, this is the host. */
#pragma once

#include "model/protocol/remote.h"

int remote_end_main(const char *mode, const char *id, const char *operation);
