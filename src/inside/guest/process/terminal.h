/* The pseudo-terminal of a command. */
#pragma once

#include "model/protocol/guest.h"

/* Both descriptors are the caller's to close, even on failure. */
int terminal_open(const struct guest_control *size, bool for_root, int *master, int *slave,
                  struct error *err);
/* Ignores a size that no terminal can have. */
void terminal_resize(int master, const struct guest_control *size);
/* The character that ends the input. */
char terminal_eof(int master);
