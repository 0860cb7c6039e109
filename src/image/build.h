/* `image build`: an image made by mmdebstrap from the machine's apt sources. */
#pragma once

#include "base/json.h"

int image_build(json_t *arguments);
