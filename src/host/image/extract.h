/* Turns the tar of one layer into a folder for overlayfs. It runs inside ids_run(). */
#pragma once

#include "host/image/tar_reader.h"

#define OPAQUE_ATTRIBUTE "user.overlay.opaque"

/*
 * Fills the empty folder `root_fd`. `implied` gets the folders that the tar uses but has no entry for, each
 * path ended by a NUL. They are root's, with mode 0755.
 */
int extract_layer(struct tar_reader *reader, int root_fd, const struct ids *ids, struct buf *implied,
                  struct error *err);
/* Gives those folders the owner and mode that they have in the layers below, which are lowest first. */
int extract_inherit(int root_fd, const struct buf *implied, const int *lower_fds, size_t count,
                    struct error *err);
