/* The caller's terminal, and being interrupted from it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* False if none of stdin, stdout and stderr is a terminal with a size. */
bool terminal_size(int *rows, int *columns);
/* If stdin is a terminal, passes every key on as typed until terminal_restore(). */
void terminal_make_raw(void);
void terminal_restore(void);
/* Reads a line from stdin, a terminal, without echo. Of a longer one, it keeps `limit` bytes and one more. */
int terminal_ask_hidden(const char *prompt, size_t limit, struct buf *line, struct error *err);

/* The last of the caught signals to come while the loop turned, or 0. */
extern int interrupt_signal;
/* Catches a signal. Unless `always`, one that is ignored, as under nohup or in a background job, stays so. */
void interrupt_catch(int number, bool always);
/* Stops catching them all. Returns interrupt_signal, and clears it. */
int interrupts_end(void);
