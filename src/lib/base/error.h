/* Errors. A fallible function returns 0 or -1 and fills a caller-owned struct error. */
#pragma once

#include "lib/base/mem.h"

#include <jansson.h>

enum error_code {
    ERR_INTERNAL,
    ERR_INVALID_ARGUMENT,
    ERR_NOT_FOUND,
    ERR_ALREADY_EXISTS,
    ERR_TIMEOUT,
    ERR_DENIED,
    ERR_TOO_LARGE,
    ERR_UNAVAILABLE,
    ERR_COMPUTER_FAILED,
    ERR_HUMAN_HAS_CONTROL,
    ERR_DIALOG_OPEN,
};

/* Plain data, so that it can be copied, or sent from a child through a pipe in one write. */
struct error {
    enum error_code code;
    int errnum;         /* the errno behind it, or 0 */
    char message[1024]; /* the thing and the cause; may quote hostile text */
    char hint[512];     /* the way out, or empty */
};

/* All four return -1, for `return fail(...)`. Their arguments may point into `err` itself. */
int fail(struct error *err, enum error_code code, const char *format, ...) PRINTF(3);
/* Appends ": " and the text of errno, and picks the code from errno. */
int fail_errno(struct error *err, const char *format, ...) PRINTF(2);
int error_hint(struct error *err, const char *format, ...) PRINTF(2);
/* Puts context and ": " before the message. */
int error_prefix(struct error *err, const char *format, ...) PRINTF(2);

/* An error to pass on at once, as to a callback. It lasts until the end of the block. */
#define FAILURE(...) error_fill(&(struct error){0}, __VA_ARGS__)
struct error *error_fill(struct error *err, enum error_code code, const char *format, ...) PRINTF(3);
/* In place of `err`, where the cause of a failure does not matter. */
#define IGNORE_ERROR (&(struct error){0})

/* What the agent is told, by tools and by the gateway alike, while a person has control. Returns -1. */
int fail_for_human(struct error *err);

const char *error_code_name(enum error_code code);
enum error_code error_code_named(const char *name);
int error_http_status(enum error_code code);
