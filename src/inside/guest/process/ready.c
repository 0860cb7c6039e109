/* Output is matched as it comes. Nothing announces the rest, so they are tried until they pass. */
#include "inside/guest/process/ready.h"

#include "inside/guest/net/dial.h"
#include "inside/guest/process/confined_job.h"
#include "inside/guest/process/logs.h"
#include "inside/guest/process/process.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CHECKS_MAX = 32,
    RETRY_MIN_MS = 2,
    RETRY_MAX_MS = 100,
    RETRY_SHARE = 16, /* a retry waits this fraction of the time that the check has taken so far */
};

struct ready {
    const struct guest_check *checks;
    const struct program *program;
    char **captures; /* NULL for each check that has not passed */
    size_t count, turn;
    bool begun;
    int64_t turn_began;
    struct error obstacle;
    struct timer *retry;
    struct confined_job *job;
    struct process *command;
    struct feed *command_output;
    ready_fn *done;
    void *context;
};

static int probe_http(int fd, const char *target, struct error *err)
{
    AUTO_FREE char *request =
        xasprintf("GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", target);
    char line[sizeof("HTTP/1.1 200")] = "";
    if (write_all(fd, request, strlen(request)) < 0 || recv(fd, line, sizeof(line) - 1, MSG_WAITALL) < 0)
        return fail_errno(err, "GET %s failed", target);
    const char *status = line + strlen("HTTP/1.1 ");
    if (!after_prefix(line, "HTTP/1.") || strspn(status, "0123456789") != 3)
        return fail(err, ERR_UNAVAILABLE, "GET %s got no HTTP answer", target);
    if (*status != '2' && *status != '3')
        return fail(err, ERR_UNAVAILABLE, "GET %s got status %s", target, status);
    return 0;
}

static int probe(const void *argument, int *unused, struct error *err)
{
    const struct guest_check *check = argument;
    if (!check->socket && !check->port) {
        AUTO_FREE char *path = workspace_path(check->file);
        return access(path, F_OK) < 0 ? fail_errno(err, "cannot find %s", path) : 0;
    }
    AUTO_FD int fd =
        check->socket ? dial_connect_path(check->socket, err) : dial_connect_port((int)check->port, err);
    return fd < 0 ? -1 : check->http ? probe_http(fd, check->http, err) : 0;
}

struct kind {
    bool applies;
    const char *name, *wants;
    bool has_it;
};

/* A check is of the first kind whose member it has. */
static struct kind kind_of(const struct guest_check *check)
{
    bool has_socket = check->socket && *check->socket,
         has_port = check->port > 0 && check->port <= UINT16_MAX;
    bool has_target = check->http && *check->http == '/' && !strpbrk(check->http, " \r\n");
    const struct kind kinds[] = {
        {check->output, "output", "some text", check->output && *check->output},
        {check->command, "command", "a list of arguments", check->command && *check->command},
        {check->http, "http", "a path, and a port or a socket",
         has_target && (check->socket ? has_socket : has_port)},
        {check->socket, "socket", "a path", has_socket},
        {check->port, "port", "a number from 1 to 65535", has_port},
        {check->file, "file", "a path", check->file && *check->file},
    };
    FOR_EACH(kind, kinds)
        if (kind->applies)
            return *kind;
    return (struct kind){0};
}

int ready_validate(const struct guest_service_start *service, struct error *err)
{
    if (service->ready.count > CHECKS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "ready must be a list of at most %d checks", CHECKS_MAX);
    for (size_t i = 0; i < service->ready.count; i++) {
        struct kind kind = kind_of(&service->ready.items[i]);
        if (!kind.applies) {
            fail(err, ERR_INVALID_ARGUMENT, "ready check %zu is of no known kind", i + 1);
            return error_hint(err, "the kinds are output, command, http, socket, port and file");
        }
        if (!kind.has_it)
            return fail(err, ERR_INVALID_ARGUMENT, "ready check %zu: %s needs %s", i + 1, kind.name,
                        kind.wants);
    }
    return 0;
}

static const struct guest_check *current(const struct ready *ready)
{
    return &ready->checks[ready->turn];
}

/* Moves on to the first check that has not passed. */
static void advance(struct ready *ready)
{
    while (ready->captures[ready->turn])
        ready->turn++;
    if (ready->turn == ready->count) {
        ready->done(ready->context, TAKE(ready->captures), NULL);
        return;
    }
    ready->turn_began = loop_now();
    fail(&ready->obstacle, ERR_TIMEOUT, "its %s check has not finished", kind_of(current(ready)).name);
    timer_start(ready->retry, 0);
}

static void pass(struct ready *ready, size_t index, const char *capture)
{
    AUTO_JSON json_t *text = json_text(capture);
    ready->captures[index] = xstrdup(json_string_value(text));
    if (ready->begun && index == ready->turn) {
        timer_stop(ready->retry);
        advance(ready);
    }
}

static void miss(struct ready *ready, const struct error *why)
{
    ready->obstacle = *why;
    int64_t delay = (loop_now() - ready->turn_began) / RETRY_SHARE;
    if (current(ready)->final)
        ready->done(ready->context, NULL, why);
    else if (!current(ready)->output)
        timer_start(ready->retry, MIN(MAX(delay, RETRY_MIN_MS), RETRY_MAX_MS));
}

void ready_saw_line(struct ready *ready, const char *line)
{
    /* From the last, since passing the check in turn may be the end of `ready`. */
    for (size_t i = ready->count, turn = ready->turn; i-- > turn;) {
        const char *text = ready->checks[i].output;
        const char *found = text ? strstr(line, text) : NULL;
        if (found && !ready->captures[i])
            pass(ready, i, found + strlen(text));
    }
}

static void on_probed(void *context, int *fd, const struct error *err)
{
    struct ready *ready = context;
    ready->job = NULL;
    if (err)
        miss(ready, err);
    else
        pass(ready, ready->turn, "");
}

static void drop_command(struct ready *ready)
{
    if (ready->command)
        process_end(ready->command);
    process_release(TAKE(ready->command));
    feed_release(TAKE(ready->command_output));
}

static void on_command_exited(void *context, const struct process_exit *exit)
{
    struct ready *ready = context;
    feed_flush(ready->command_output);
    AUTO_FREE char *output = feed_tail(ready->command_output);
    drop_command(ready);
    if (exit->failure) {
        miss(ready, exit->failure);
    } else if (exit->exit_code != 0) {
        AUTO_FREE char *how = describe_wait_status(exit->status);
        miss(ready, FAILURE(ERR_UNAVAILABLE, "the check %s %s%s%s", *current(ready)->command, how,
                            *output ? ": " : "", output));
    } else {
        pass(ready, ready->turn, output);
    }
}

static void attempt(void *context)
{
    static const struct process_events events = {.exited = on_command_exited};
    struct ready *ready = context;
    const struct guest_check *check = current(ready);
    struct program program = *ready->program;
    struct error err;
    if (check->output) { /* had the text been seen, its check would have passed already */
        fail(&err, ERR_UNAVAILABLE, "it has not printed \"%s\"", check->output);
    } else if (check->command) {
        int output = -1;
        program.argv = (char **)check->command;
        if ((ready->command = process_launch_piped(&program, &output, &events, ready, &err)))
            ready->command_output = feed_create(NULL, output, NULL, NULL);
    } else {
        ready->job = confined_job_start(probe, check, program.confinement.demoted, on_probed, ready, &err);
    }
    if (!ready->command && !ready->job)
        miss(ready, &err);
}

struct ready *ready_create(const struct guest_service_start *service, const struct program *program,
                           ready_fn *done, void *context)
{
    struct ready *ready = NEW(struct ready);
    *ready = (struct ready){.checks = service->ready.items,
                            .count = service->ready.count,
                            .program = program,
                            .captures = xcalloc(service->ready.count + 1, sizeof(char *)),
                            .retry = timer_new(attempt, ready),
                            .done = done,
                            .context = context};
    fail(&ready->obstacle, ERR_TIMEOUT, "it has not started");
    return ready;
}

void ready_begin(struct ready *ready)
{
    ready->begun = true;
    advance(ready);
}

const char *ready_obstacle(const struct ready *ready)
{
    return ready->obstacle.message;
}

void ready_destroy(struct ready *ready)
{
    if (!ready)
        return;
    timer_destroy(ready->retry);
    confined_job_cancel(ready->job);
    drop_command(ready);
    for (size_t i = 0; ready->captures && i < ready->count; i++)
        free(ready->captures[i]);
    free(ready->captures);
    free(ready);
}
