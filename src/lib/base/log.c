#include "lib/base/log.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    LOG_MAX = 1 << 20
};

struct stamp {
    char text[32];
};

/* The lines that could not be written, since the last that was. */
static struct {
    size_t lines;
    struct stamp since;
    int errnum;
} gap;

static struct stamp stamp_now(void)
{
    struct stamp stamp;
    time_t now = time(NULL);
    strftime(stamp.text, sizeof(stamp.text), "%FT%TZ", gmtime(&now));
    return stamp;
}

static int write_line(const char *text)
{
    AUTO_FREE char *line = xasprintf("%s%s %s\n", gap.lines ? "\n" : "", stamp_now().text, text);
    return write_all(STDERR_FILENO, line, strlen(line));
}

/* It begins with a line break, as the first of the lost lines may be there in part. */
static void mark_gap(void)
{
    if (gap.lines == 0)
        return;
    AUTO_FREE char *text = xasprintf("gap: %zu lines since %s could not be written: %s", gap.lines,
                                     gap.since.text, strerror(gap.errnum));
    if (write_line(text) == 0)
        gap.lines = 0;
}

static void widen_gap(void)
{
    if (gap.lines++ > 0)
        return;
    bool is_first = gap.errnum == 0;
    gap.errnum = errno;
    gap.since = stamp_now();
    if (is_first)
        atexit(mark_gap);
}

void log_line(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    for (char *newline = message; (newline = strchr(newline, '\n'));)
        *newline = ' ';

    struct stat info;
    if (fstat(STDERR_FILENO, &info) == 0 && info.st_size > LOG_MAX &&
        (ftruncate(STDERR_FILENO, 0) < 0 || write_line("gap: the log passed 1 MiB, and starts over") < 0)) {
        widen_gap();
        return;
    }
    mark_gap();
    AUTO_FREE char *printable = text_printable(message);
    if (gap.lines > 0 || write_line(printable) < 0)
        widen_gap();
}
