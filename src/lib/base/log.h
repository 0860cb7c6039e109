/* The log of a long-lived process. Only the top of a request logs; library code returns errors. */
#pragma once

#include "lib/base/mem.h"

/*
 * One line on stderr, with the time, made safe for a terminal. Past 1 MiB, a log file starts over. Lines that
 * cannot be written are counted, and the count goes before the next that can, or is written at exit.
 */
void log_line(const char *format, ...) PRINTF(1);
