/* Input events in the words of CDP's Input domain. */
#pragma once

#include "confined/tools/input/events.h"

/* The parameters of each method. `state` already has the event applied. */
json_t *mouse_event_params(const struct input_event *event, const struct input_state *state);
json_t *key_event_params(const struct input_event *event, const struct input_state *state, bool repeated);
