#include "host/cmdline/opener.h"

#include "lib/base/process.h"
#include "lib/base/text.h"

enum {
    OPENER_MS = 1500
}; /* an opener that runs for longer is the browser itself */

static bool run_opener(char *const *argv)
{
    const struct process process = {(const char *const *)argv, .own_group = true};
    pid_t pid = process_start(&process, (int[]){-1, -1, -1}, IGNORE_ERROR);
    if (pid < 0)
        return false;
    int status = 0;
    process_wait(pid, argv[0], OPENER_MS, &status, IGNORE_ERROR);
    return status == 0;
}

/* A command of $BROWSER is words, in which %s stands for the URL. No shell sees them. */
static bool try_command(char *command, const char *url)
{
    AUTO_STRV char **argv = xcalloc(strlen(command) + 2, sizeof(char *));
    size_t count = 0;
    bool placed = false;
    for (char *word; (word = strsep(&command, " \t"));) {
        const char *mark = strstr(word, "%s");
        placed |= mark != NULL;
        if (*word)
            argv[count++] =
                mark ? xasprintf("%.*s%s%s", (int)(mark - word), word, url, mark + 2) : xstrdup(word);
    }
    if (!placed)
        argv[count] = xstrdup(url);
    return count > 0 && run_opener(argv);
}

bool opener_show(const char *url)
{
    /* With no display, xdg-open would start a text browser where nobody sees it. */
    bool graphical = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
    AUTO_FREE char *commands = xasprintf("%s:%s", getenv("BROWSER") ?: "", graphical ? "xdg-open" : "");
    bool opened = false;
    for (char *rest = commands, *command; !opened && (command = strsep(&rest, ":"));)
        opened = try_command(command, url);
    return opened;
}
