/* How the rest of the guest reaches the keeper. */
#pragma once

#include "lib/io/mux.h"

/* NULL while no keeper is attached. Do not keep it: a later keeper replaces it. */
struct mux *keeper_link(void);
