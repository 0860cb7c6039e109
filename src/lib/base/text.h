/* Text: UTF-8, numbers as people type them, and making hostile text safe to print. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdint.h>
#include <string.h>

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` does not begin with it. */
const char *after_prefix(const char *text, const char *prefix);

/* Whether `path` is `folder` or lies below it, going by the text alone. "/" holds every absolute path. */
bool path_is_within(const char *path, const char *folder);

/* As dirname() gives it. To be freed. */
char *path_parent(const char *path);

static inline bool is_dot_or_dot_dot(const char *name)
{
    return streq(name, ".") || streq(name, "..");
}

/* Turns ASCII capitals into small letters, in place. Returns `text`. */
char *text_lower(char *text);

/* An environment variable's value; NULL if it is unset or empty. */
const char *getenv_nonempty(const char *name);

/* Editors on Windows begin a file with a byte order mark. */
static inline const char *skip_bom(const char *text)
{
    return after_prefix(text, "\xef\xbb\xbf") ?: text;
}

/* Decodes one character and returns its size in bytes, or 0 if the bytes are not valid UTF-8. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *character);
void utf8_append(struct buf *out, uint32_t character);

/* A copy that is safe on a terminal: controls (but newline and tab) and invalid bytes become escapes. */
char *text_printable(const char *text);

/* Appends a word, quoted for a POSIX shell, and a space: for programs that take only a command line. */
void shell_append_word(struct buf *command, const char *word);

/* Decimal digits alone, within min..max. */
int parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err);
/* "500ms", "30s", "1.5m", "2h", "7d", "1h30m"; a bare number is seconds. From 1 ms to a year. */
int parse_duration(const char *text, int64_t *milliseconds, struct error *err);

/* "was killed by SIGKILL" or "exited with status 3", from a wait status. The caller frees it. */
char *describe_wait_status(int status);
