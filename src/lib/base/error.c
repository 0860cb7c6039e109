#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int http_status;
} codes[] = {
    [ERR_INTERNAL] = {"internal", 500},
    [ERR_INVALID_ARGUMENT] = {"invalid_argument", 400},
    [ERR_NOT_FOUND] = {"not_found", 404},
    [ERR_ALREADY_EXISTS] = {"already_exists", 409},
    [ERR_TIMEOUT] = {"timeout", 504},
    [ERR_DENIED] = {"denied", 403},
    [ERR_TOO_LARGE] = {"too_large", 413},
    [ERR_UNAVAILABLE] = {"unavailable", 503},
    [ERR_COMPUTER_FAILED] = {"computer_failed", 502},
    [ERR_HUMAN_HAS_CONTROL] = {"human_has_control", 423},
    [ERR_DIALOG_OPEN] = {"dialog_open", 409},
};

/* Any other is ERR_INTERNAL. */
static const enum error_code errno_codes[] = {
    [ENOENT] = ERR_NOT_FOUND,
    [ETIMEDOUT] = ERR_TIMEOUT,
    [EEXIST] = ERR_ALREADY_EXISTS,
    [ENOTEMPTY] = ERR_ALREADY_EXISTS,
    [EADDRINUSE] = ERR_ALREADY_EXISTS,
    [EACCES] = ERR_DENIED,
    [EPERM] = ERR_DENIED,
    [EROFS] = ERR_DENIED,
    [E2BIG] = ERR_TOO_LARGE,
    [EFBIG] = ERR_TOO_LARGE,
    [ENAMETOOLONG] = ERR_TOO_LARGE,
    [EISDIR] = ERR_INVALID_ARGUMENT,
    [ENOTDIR] = ERR_INVALID_ARGUMENT,
    [ELOOP] = ERR_INVALID_ARGUMENT,
    [EAGAIN] = ERR_UNAVAILABLE,
    [ECONNREFUSED] = ERR_UNAVAILABLE,
    [ECONNRESET] = ERR_UNAVAILABLE,
    [EDQUOT] = ERR_UNAVAILABLE,
    [EHOSTUNREACH] = ERR_UNAVAILABLE,
    [EMFILE] = ERR_UNAVAILABLE,
    [ENETUNREACH] = ERR_UNAVAILABLE,
    [ENOMEM] = ERR_UNAVAILABLE,
    [ENOSPC] = ERR_UNAVAILABLE,
    [EPIPE] = ERR_UNAVAILABLE,
};

/* Formats into a scratch buffer, since the arguments may point at the destination. */
#define FORMAT(buffer, format)                                \
    do {                                                      \
        va_list arguments;                                    \
        va_start(arguments, format);                          \
        vsnprintf(buffer, sizeof(buffer), format, arguments); \
        va_end(arguments);                                    \
    } while (0)

int fail(struct error *err, enum error_code code, const char *format, ...)
{
    struct error fresh = {.code = code};
    FORMAT(fresh.message, format);
    *err = fresh;
    return -1;
}

struct error *error_fill(struct error *err, enum error_code code, const char *format, ...)
{
    *err = (struct error){.code = code};
    FORMAT(err->message, format);
    return err;
}

int fail_errno(struct error *err, const char *format, ...)
{
    int errnum = errno;
    char what[sizeof(err->message) - 128];
    FORMAT(what, format);
    fail(err, (size_t)errnum < COUNT(errno_codes) ? errno_codes[errnum] : ERR_INTERNAL, "%s: %s", what,
         strerror(errnum));
    err->errnum = errno = errnum;
    return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
    char hint[sizeof(err->hint)] = "";
    FORMAT(hint, format);
    memcpy(err->hint, hint, sizeof(hint));
    return -1;
}

int error_prefix(struct error *err, const char *format, ...)
{
    char context[sizeof(err->message) / 2];
    FORMAT(context, format);
    struct error joined;
    fail(&joined, err->code, "%s: %s", context, err->message);
    memcpy(err->message, joined.message, sizeof(err->message));
    return -1;
}

int fail_for_human(struct error *err)
{
    fail(err, ERR_HUMAN_HAS_CONTROL, "a person has control of the screen and the browser");
    return error_hint(err, "try again once they have handed it back; the shell and file tools still work");
}

const char *error_code_name(enum error_code code)
{
    return codes[code < COUNT(codes) ? code : ERR_INTERNAL].name;
}

int error_http_status(enum error_code code)
{
    return codes[code < COUNT(codes) ? code : ERR_INTERNAL].http_status;
}

enum error_code error_code_named(const char *name)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcmp(codes[i].name, name) == 0)
            return (enum error_code)i;
    return ERR_INTERNAL;
}
