#include "base/log.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    LOG_MAX = 1 << 20
};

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
    if (fstat(STDERR_FILENO, &info) == 0 && info.st_size > LOG_MAX && ftruncate(STDERR_FILENO, 0) < 0)
        return;
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime(&now));
    AUTO_FREE char *printable = text_printable(message);
    dprintf(STDERR_FILENO, "%s %s\n", stamp, printable);
}
