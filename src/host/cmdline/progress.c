#include "host/cmdline/progress.h"

#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    USUAL_COLUMNS = 80
};

void append_size(struct buf *line, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT(units); unit++)
        bytes /= 1024;
    buf_printf(line, "%.*f %s", unit > 0, bytes, units[unit]);
}

static void append_bar(struct buf *line, double fraction)
{
    buf_append_text(line, "[");
    for (int i = 0; i < BAR_WIDTH; i++)
        buf_append_text(line, i < (int)(fraction * BAR_WIDTH) ? "#" : "-");
    buf_printf(line, "] %3d%%  ", (int)(fraction * 100));
}

static int columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

/* A line that wraps could not be redrawn. No character is wider than its bytes are many. */
static void draw(struct progress *progress, const char *line)
{
    int length = MIN((int)strcspn(line, "\t\r\n"), columns() - 1);
    while (length > 0 && (line[length] & 0xc0) == 0x80)
        length--;
    fprintf(stderr, "\r%.*s\033[K", length, line);
    progress->drawn = true;
}

void progress_init(struct progress *progress)
{
    *progress = (struct progress){.enabled = isatty(STDERR_FILENO), .started_ms = loop_now()};
}

void progress_show(struct progress *progress, uint64_t bytes, uint64_t total)
{
    if (!progress->enabled)
        return;
    AUTO_BUF struct buf line = {0};
    if (total > 0)
        append_bar(&line, (double)MIN(bytes, total) / (double)total);
    append_size(&line, (double)bytes);
    if (total > 0) {
        buf_append_text(&line, " of ");
        append_size(&line, (double)total);
    }
    int64_t elapsed_ms = loop_now() - progress->started_ms;
    buf_append_text(&line, "  ");
    append_size(&line, (double)bytes * 1000 / (double)MAX(elapsed_ms, 1));
    buf_append_text(&line, "/s");
    draw(progress, buf_text(&line));
}

void progress_show_wait(struct progress *progress, const char *what)
{
    if (!progress->enabled)
        return;
    AUTO_FREE char *printable = text_printable(what);
    AUTO_FREE char *line =
        xasprintf("%llds  waiting for %s", (long long)(loop_now() - progress->started_ms) / 1000, printable);
    draw(progress, line);
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
