/* `file_offer`: making commands' files readable for services, where those run as another user. */
#pragma once

#include "io/mux.h"

void offer_request(struct channel *channel, json_t *request);
