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
    const json_t *checks;
    const struct program *program;
    json_t *captures; /* null for each check that has not passed */
    size_t turn;
    bool begun;
    int64_t turn_began;
    struct error obstacle;
    struct timer *retry;
    struct errand *errand;
    struct process *command;
    struct feed *command_output;
    ready_fn *done;
    void *context;
};

static int connect_for(const json_t *check, struct error *err)
{
    AUTO_FREE char *path = workspace_path(json_object_get(check, "socket"));
    return path ? dial_connect_path(path, err)
                : dial_connect_port((int)json_get_integer(check, "port", 0), err);
}

static int probe_connection(const json_t *check, struct errand_result *result, struct error *err)
{
    AUTO_FD int fd = connect_for(check, err);
    return fd < 0 ? -1 : 0;
}

static int probe_file(const json_t *check, struct errand_result *result, struct error *err)
{
    AUTO_FREE char *path = workspace_path(json_object_get(check, "file"));
    return access(path, F_OK) < 0 ? fail_errno(err, "cannot find %s", path) : 0;
}

static int probe_http(const json_t *check, struct errand_result *result, struct error *err)
{
    AUTO_FD int fd = connect_for(check, err);
    if (fd < 0)
        return -1;
    const char *target = json_get_string(check, "http", "");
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

static bool has_text(const json_t *check, const char *key)
{
    AUTO_FREE char *text = json_to_bytes(json_object_get(check, key));
    return text && *text;
}

static bool has_port(const json_t *check, const char *key)
{
    int port;
    struct error err;
    return dial_parse_port(check, &port, &err) == 0;
}

static bool has_argv(const json_t *check, const char *key)
{
    AUTO_STRV char **argv = json_to_strv(json_object_get(check, key));
    return argv && argv[0];
}

static bool has_target(const json_t *check, const char *key)
{
    const char *target = json_get_string(check, key, "");
    return *target == '/' && !strpbrk(target, " \r\n") &&
           (has_text(check, "socket") || has_port(check, "port"));
}

static void try_output(struct ready *ready);
static void try_command(struct ready *ready);
static void try_probe(struct ready *ready);

/* A check is of the first kind whose key it has. */
static const struct kind {
    const char *key, *wants;
    bool (*valid)(const json_t *check, const char *key);
    void (*attempt)(struct ready *ready);
    errand_fn *probe;
} kinds[] = {
    {"output", "some text", has_text, try_output},
    {"command", "a list of arguments", has_argv, try_command},
    {"http", "a path, and a port or a socket", has_target, try_probe, probe_http},
    {"socket", "a path", has_text, try_probe, probe_connection},
    {"port", "a number from 1 to 65535", has_port, try_probe, probe_connection},
    {"file", "a path", has_text, try_probe, probe_file},
};

static const struct kind *kind_of(const json_t *check)
{
    FOR_EACH(kind, kinds)
        if (json_object_get(check, kind->key))
            return kind;
    return NULL;
}

int ready_validate(const json_t *checks, struct error *err)
{
    if ((checks && !json_is_array(checks)) || json_array_size(checks) > CHECKS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "ready must be a list of at most %d checks", CHECKS_MAX);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const struct kind *kind = kind_of(check);
        if (!kind) {
            fail(err, ERR_INVALID_ARGUMENT, "ready check %zu is of no known kind", i + 1);
            return error_hint(err, "the kinds are output, command, http, socket, port and file");
        }
        if (!kind->valid(check, kind->key))
            return fail(err, ERR_INVALID_ARGUMENT, "ready check %zu: %s needs %s", i + 1, kind->key,
                        kind->wants);
    }
    return 0;
}

static const json_t *current(const struct ready *ready)
{
    return json_array_get(ready->checks, ready->turn);
}

static void attempt(void *context)
{
    struct ready *ready = context;
    kind_of(current(ready))->attempt(ready);
}

/* Moves on to the first check that has not passed. */
static void advance(struct ready *ready)
{
    while (json_is_string(json_array_get(ready->captures, ready->turn)))
        ready->turn++;
    if (!current(ready)) {
        AUTO_JSON json_t *captures = json_incref(ready->captures);
        ready->done(ready->context, captures, NULL);
        return;
    }
    ready->turn_began = loop_now();
    fail(&ready->obstacle, ERR_TIMEOUT, "its %s check has not finished", kind_of(current(ready))->key);
    timer_start(ready->retry, 0);
}

static void pass(struct ready *ready, size_t index, const char *capture)
{
    json_array_set_new(ready->captures, index, json_text(capture));
    if (ready->begun && index == ready->turn) {
        timer_stop(ready->retry);
        advance(ready);
    }
}

static void miss(struct ready *ready, const struct error *why)
{
    ready->obstacle = *why;
    int64_t delay = (loop_now() - ready->turn_began) / RETRY_SHARE;
    if (json_get_bool(current(ready), "final"))
        ready->done(ready->context, NULL, why);
    else if (kind_of(current(ready))->attempt != try_output)
        timer_start(ready->retry, MIN(MAX(delay, RETRY_MIN_MS), RETRY_MAX_MS));
}

/* Had the text been seen, its check would have passed already. */
static void try_output(struct ready *ready)
{
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "it has not printed \"%s\"", json_get_string(current(ready), "output", ""));
    miss(ready, &err);
}

void ready_saw_line(struct ready *ready, const char *line)
{
    /* From the last, since passing the check in turn may be the end of `ready`. */
    for (size_t i = json_array_size(ready->checks), turn = ready->turn; i-- > turn;) {
        const char *text = json_get_string(json_array_get(ready->checks, i), "output", NULL);
        const char *found = text ? strstr(line, text) : NULL;
        if (found && json_is_null(json_array_get(ready->captures, i)))
            pass(ready, i, found + strlen(text));
    }
}

static void on_probed(void *context, struct errand_result *result, const struct error *err)
{
    struct ready *ready = context;
    ready->errand = NULL;
    if (err)
        miss(ready, err);
    else
        pass(ready, ready->turn, "");
}

static void try_probe(struct ready *ready)
{
    struct error err;
    ready->errand = errand_start(kind_of(current(ready))->probe, current(ready),
                                 ready->program->confinement.demoted, on_probed, ready, &err);
    if (!ready->errand)
        miss(ready, &err);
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
        struct error err;
        AUTO_FREE char *how = describe_wait_status(exit->status);
        const char *name = json_string_value(json_array_get(json_object_get(current(ready), "command"), 0));
        fail(&err, ERR_UNAVAILABLE, "the check %s %s%s%s", name, how, *output ? ": " : "", output);
        miss(ready, &err);
    } else {
        pass(ready, ready->turn, output);
    }
}

static void try_command(struct ready *ready)
{
    static const struct process_events events = {.exited = on_command_exited};
    AUTO_STRV char **argv = json_to_strv(json_object_get(current(ready), "command"));
    struct program program = *ready->program;
    program.argv = argv;
    struct error err;
    AUTO_FD int ours = -1;
    AUTO_FD int theirs = -1;
    if (process_pipe(&ours, &theirs, &err) == 0)
        ready->command = process_launch(&program, (int[]){-1, theirs, theirs}, false, &events, ready, &err);
    if (ready->command)
        ready->command_output = feed_create(NULL, take_fd(&ours), NULL, NULL);
    else
        miss(ready, &err);
}

struct ready *ready_create(const json_t *checks, const struct program *program, ready_fn *done, void *context)
{
    struct ready *ready = NEW(struct ready);
    *ready = (struct ready){.checks = checks,
                            .program = program,
                            .captures = json_array(),
                            .retry = timer_new(attempt, ready),
                            .done = done,
                            .context = context};
    for (size_t i = 0; i < json_array_size(checks); i++)
        json_array_append_new(ready->captures, json_null());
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
    errand_cancel(ready->errand);
    drop_command(ready);
    json_decref(ready->captures);
    free(ready);
}
