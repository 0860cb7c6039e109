/* What the CLI prints. Results go to stdout, and all else to stderr. */
#pragma once

#include "lib/base/json.h"

enum {
    EXIT_USAGE = 2,
    EXIT_HUTCH_FAILED = 125
};

void output_use_json(void);
bool output_is_json(void);

/* Prints a value as the command's one JSON result. It stays borrowed. Returns the exit status. */
int output_json(json_t *value);
/* That if JSON was asked for, and else nothing: the text has told. */
int output_result(json_t *value);
/* Prints an error, as JSON if that was asked for. Returns the exit status. */
int output_failure(const struct error *err);
/* Prints to stdout with controls escaped, so the arguments may be hostile. Silent under --json. */
void output_text(const char *format, ...) PRINTF(1);
/* A line on stderr, escaped likewise. It does nothing for NULL. */
void output_note(const char *text);
/* Returns -1, and says so on stderr, if anything printed since the last call could not be written. */
int output_check_written(void);

/* Seconds since 1970 as a local date and time, for a table. Empty for 0. */
struct time_text {
    char text[32];
} output_format_time(int64_t seconds);

enum colour {
    COLOUR_NONE = 0,
    COLOUR_BOLD = 1,
    COLOUR_DIM = 2,
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33
};
/* Changes the colour of stdout, if that is a terminal and NO_COLOR is not set. */
void output_colour(enum colour colour);
