/* The viewer's page and the noVNC library. They come from the host, never from a sandbox. */
#pragma once

#include "lib/base/error.h"
#include "lib/http/head.h"

/* Fails, with a hint, unless noVNC is installed. */
int viewer_files_check(struct error *err);
/* Sets the file's type and policy in `head`. `name` is hostile, and empty for the page. */
int viewer_files_read(const char *name, struct http_head *head, struct buf *body, struct error *err);
