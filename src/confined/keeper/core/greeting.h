/* What the keeper believes of the guest's answer to `hello`. */
#pragma once

#include "confined/link/link.h"
#include "model/protocol/guest.h"

/* Fills the link's machine, workspace and service_home. */
void greeting_note_places(struct guest_link *guest, const struct guest_greeting *hello);
/* The `isolation` of `status`: small, of known shape, and no more than the placement can have. */
json_t *greeting_isolation(const struct guest_link *guest, const struct guest_greeting *hello);
