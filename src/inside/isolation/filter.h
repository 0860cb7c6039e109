#include "lib/confine/filter.h"
