#include "front/opener.h"

#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OPENER_MS = 1500
}; /* an opener that runs for longer is the browser itself */

static bool run_opener(char *const *argv)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int problem = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (problem)
        return false;
    AUTO_FD int process = pidfd_open(pid, 0);
    int status = 0;
    poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, OPENER_MS);
    waitpid(pid, &status, WNOHANG);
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
