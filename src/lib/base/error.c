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

static enum error_code code_of_errno(int errnum)
{
    switch (errnum) {
    case ENOENT:
        return ERR_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY:
    case EADDRINUSE:
        return ERR_ALREADY_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERR_DENIED;
    case ETIMEDOUT:
        return ERR_TIMEOUT;
    case E2BIG:
    case EFBIG:
    case ENAMETOOLONG:
        return ERR_TOO_LARGE;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
        return ERR_INVALID_ARGUMENT;
    case EAGAIN:
    case ECONNREFUSED:
    case ECONNRESET:
    case EDQUOT:
    case EHOSTUNREACH:
    case EMFILE:
    case ENETUNREACH:
    case ENOMEM:
    case ENOSPC:
    case EPIPE:
        return ERR_UNAVAILABLE;
    default:
        return ERR_INTERNAL;
    }
}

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

int fail_errno(struct error *err, const char *format, ...)
{
    int errnum = errno;
    char what[sizeof(err->message) - 128];
    FORMAT(what, format);
    fail(err, code_of_errno(errnum), "%s: %s", what, strerror(errnum));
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
