/* The caller's terminal. */
#pragma once

#include <stdbool.h>

/* False if none of stdin, stdout and stderr is a terminal with a size. */
bool terminal_size(int *rows, int *columns);
/* If stdin is a terminal, passes every key on as typed until terminal_restore(). */
void terminal_make_raw(void);
void terminal_restore(void);
