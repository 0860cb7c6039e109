#include "host/image/build_log.h"

#include "lib/base/text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LINE_KEPT = 400,
    CAUSES_KEPT = 600
};

static const char *const cause_marks[] = {"E: ", "dpkg: error", "tar: "};
/* mmdebstrap repeats a failure at each level on its way out. */
static const char *const echoes[] = {"E: setup failed", "E: mmdebstrap failed", "E: command failed"};

static void erase(struct build_log *log)
{
    if (log->drawn)
        fputs("\r\033[K", stderr);
    log->drawn = false;
}

static void draw(struct build_log *log, const char *line)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col < 4)
        return;
    /* A line that wraps could not be redrawn. */
    fprintf(stderr, "\r  %.*s\033[K", size.ws_col - 3, line);
    log->drawn = true;
}

static bool is_cause(const char *line)
{
    FOR_EACH(echo, echoes)
        if (after_prefix(line, *echo))
            return false;
    FOR_EACH(mark, cause_marks)
        if (after_prefix(line, *mark))
            return true;
    return strstr(line, "No space left on device") || strstr(line, " Depends: ");
}

static void take_line(struct build_log *log, const char *raw)
{
    AUTO_FREE char *line = text_printable(raw);
    const char *notice = after_prefix(line, "hutch: "), *hint = after_prefix(line, "hint: ");
    if (notice) {
        erase(log);
        fprintf(stderr, "%s\n", notice);
    } else if (hint) {
        free(log->hint);
        log->hint = xstrdup(hint);
    } else {
        draw(log, line);
        if (is_cause(line) && log->causes.length < CAUSES_KEPT)
            buf_printf(&log->causes, "%s%s", log->causes.length > 0 ? "; " : "",
                       after_prefix(line, "E: ") ?: line);
        if (!after_prefix(line, "I: ") && !after_prefix(line, "W: ") && !after_prefix(line, "E: ")) {
            free(log->last);
            log->last = TAKE(line);
        }
    }
}

void build_log_feed(struct build_log *log, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\r') {
            if (log->partial.length < LINE_KEPT)
                buf_append(&log->partial, bytes + i, 1);
        } else if (log->partial.length > 0) {
            take_line(log, buf_text(&log->partial));
            buf_clear(&log->partial);
        }
    }
}

int build_log_explain(const struct build_log *log, int status, struct error *err)
{
    AUTO_FREE char *how = describe_wait_status(status);
    if (log->causes.length > 0)
        fail(err, ERR_UNAVAILABLE, "%s", buf_text(&log->causes));
    else
        fail(err, ERR_UNAVAILABLE, "mmdebstrap %s%s%s", how, log->last ? " after: " : "", log->last ?: "");
    return log->hint ? error_hint(err, "%s", log->hint) : -1;
}

void build_log_finish(struct build_log *log)
{
    erase(log);
    buf_clear(&log->partial);
    buf_clear(&log->causes);
    free(log->last);
    free(log->hint);
}
