#include "host/cmdline/output.h"

#include "lib/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static bool as_json;

void output_use_json(void)
{
    as_json = true;
}

bool output_is_json(void)
{
    return as_json;
}

int output_json(json_t *value)
{
    /* JSON escapes only the C0 controls by itself, and a terminal acts on others too. */
    bool terminal = isatty(STDOUT_FILENO);
    AUTO_FREE char *text =
        json_dumps(value, JSON_ENCODE_ANY | (terminal ? JSON_INDENT(2) | JSON_ENSURE_ASCII : 0));
    puts(text);
    return 0;
}

int output_result(json_t *value)
{
    return as_json ? output_json(value) : 0;
}

static void set_colour(FILE *file, enum colour colour)
{
    if (isatty(fileno(file)) && !getenv_nonempty("NO_COLOR"))
        fprintf(file, "\033[%dm", colour);
}

void output_colour(enum colour colour)
{
    if (!as_json)
        set_colour(stdout, colour);
}

static void print_labelled(const char *label, enum colour colour, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    set_colour(stderr, colour);
    fputs(label, stderr);
    set_colour(stderr, COLOUR_NONE);
    fprintf(stderr, " %s\n", printable);
}

int output_failure(const struct error *err)
{
    if (as_json) {
        AUTO_JSON json_t *failure = json_pack("{s:o}", "error", error_to_json(err));
        output_json(failure);
    } else {
        print_labelled("hutch:", COLOUR_RED, err->message);
        if (*err->hint)
            print_labelled("hint:", COLOUR_YELLOW, err->hint);
    }
    return err->code == ERR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

void output_text(const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    AUTO_FREE char *printable = text_printable(text);
    if (!as_json)
        fputs(printable, stdout);
}

void output_note(const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    if (printable)
        fprintf(stderr, "hutch: %s\n", printable);
}

int output_check_written(void)
{
    /* After an earlier write that failed, errno may be another call's. */
    bool failed_now = fflush(stdout) != 0;
    if (!ferror(stdout))
        return 0;
    fprintf(stderr, "hutch: cannot write the result%s%s\n", failed_now ? ": " : "",
            failed_now ? strerror(errno) : "");
    clearerr(stdout);
    return -1;
}

struct time_text output_format_time(int64_t seconds)
{
    struct time_text when = {""};
    struct tm local;
    if (seconds > 0 && localtime_r(&(time_t){seconds}, &local))
        strftime(when.text, sizeof(when.text), "%F %R", &local);
    return when;
}
