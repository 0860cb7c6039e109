/* The port of `display_url`: lets VNC clients that know the password join the viewers. */
#pragma once

#include "confined/gateway/vnc/viewers.h"

struct vnc_listener;

/* Takes over the listening socket. It lasts as long as the process, as must `viewers`. */
struct vnc_listener *vnc_listener_create(int listen_fd, const uint8_t *secret, size_t secret_size,
                                         struct viewers *viewers);
/* To be freed. */
char *vnc_listener_url(const struct vnc_listener *server);
