/* The viewer's page and the noVNC library. They come from the host, never from a sandbox. */
#pragma once

#include "confined/gateway/exposure.h"
#include "lib/io/stream.h"

/* Fails, with the command that installs it, if noVNC is missing. */
int viewer_files_check(struct error *err);
/* Writes a whole response, unless it fails. `name` is hostile, and empty for the page itself. */
int viewer_files_send(struct stream *client, const struct exposure *exposure, const char *name,
                      bool head_only, struct error *err);
