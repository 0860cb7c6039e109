/* The pseudo-terminal of a command. */
#pragma once

#include "lib/base/json.h"

/* `size` is {"rows", "columns"}. Both descriptors are the caller's to close, even on failure. */
int terminal_open(const json_t *size, bool for_root, int *master, int *slave, struct error *err);
/* Ignores a size that no terminal can have. */
void terminal_resize(int master, const json_t *size);
/* The character that ends the input. */
char terminal_eof(int master);
