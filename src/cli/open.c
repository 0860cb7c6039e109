/* browser, desktop and ide open: showing a service's page in the user's own browser. */
#include "api/sandbox.h"
#include "base/text.h"
#include "cli/commands.h"
#include "front/output.h"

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

static int find_url(const char *name, const char *service, char **url, struct error *err)
{
    AUTO_JSON json_t *status = NULL;
    if (sandbox_status(name, &status, err) < 0)
        return -1;
    const json_t *entry = json_object_get(json_object_get(status, "services"), service);
    const char *found = json_get_string(entry, "viewer_url", json_get_string(entry, "url", NULL));
    const char *state = json_get_string(entry, "status", "stopped");
    if (found) {
        *url = xstrdup(found);
        return 0;
    }
    if (streq(state, "ready")) {
        fail(err, ERR_UNAVAILABLE, "the %s in sandbox \"%s\" is headless, so it has no viewer", service,
             name);
        return error_hint(err, "start it with --live, or run: hutch screenshot %s -o page.png", name);
    }
    if (streq(state, "failed"))
        fail(err, ERR_COMPUTER_FAILED, "%s", json_get_string(entry, "detail", ""));
    else
        fail(err, ERR_UNAVAILABLE, "no %s is ready in sandbox \"%s\"", service, name);
    return error_hint(err, "hutch %s start --session-id %s%s", service, name,
                      streq(service, "browser") ? " --live" : "");
}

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

static int open_service(const char *service, json_t *arguments)
{
    struct error err;
    AUTO_FREE char *url = NULL;
    if (find_url(json_get_string(arguments, "name", ""), service, &url, &err) < 0)
        return output_failure(&err);

    /* With no display, xdg-open would start a text browser where nobody sees it. */
    bool graphical = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
    AUTO_FREE char *commands = xasprintf("%s:%s", getenv("BROWSER") ?: "", graphical ? "xdg-open" : "");
    bool opened = false;
    for (char *rest = commands, *command; !opened && (command = strsep(&rest, ":"));)
        opened = try_command(command, url);

    AUTO_JSON json_t *result = json_pack("{s:s, s:b}", "url", url, "opened", opened);
    if (output_is_json())
        return output_json(result);
    output_text("%s\n", url);
    return 0;
}

int cli_browser_open(json_t *arguments)
{
    return open_service("browser", arguments);
}

int cli_desktop_open(json_t *arguments)
{
    return open_service("desktop", arguments);
}

int cli_ide_open(json_t *arguments)
{
    return open_service("ide", arguments);
}
