/* The port of `display_url`: lets VNC clients that know the password into the audience. */
#pragma once

#include "confined/gateway/vnc/viewers.h"

struct vnc_door;

/* Takes over the listening socket. It lasts as long as the process, as must `audience`. */
struct vnc_door *vnc_door_create(int listen_fd, const uint8_t *secret, size_t secret_size,
                                 struct audience *audience);
/* To be freed. */
char *vnc_door_url(const struct vnc_door *door);
