/* The placement of the mode `adopt`: a guest right here, as inside/isolation/adoption.h describes. */
#pragma once

#include "host/placement/placement.h"

/* Finds or makes the folder for state and profiles, and gives the placement. */
const struct placement *adopt_placement(const char **state_root, struct error *err);
