/* `hutch image pull`. */
#pragma once

#include "base/json.h"

int image_pull(json_t *arguments);
