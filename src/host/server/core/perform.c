#include "host/server/core/perform.h"

#include "host/cmdline/cmdline.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "host/server/core/leases.h"
#include "host/server/core/policy.h"
#include "host/server/core/pool.h"
#include "host/server/core/server.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROGRAMS_MAX = 256,
    KEEPER_MS = 30000,
};

/* Beside the tools. */
static const char *const keeper_operations[] = {"control", "net_set", "port", "renew"};

struct task {
    channel_done_fn *done;
    void *context;
    struct mux *keeper;
    struct channel *channel;
    pid_t pid;
    int pid_fd, output_fd;
    struct watch *exit;
    bool arrives;    /* it adds to the sandboxes that count */
    bool creates;    /* the sandbox is new, or from a pool */
    bool asks_lease; /* so a private server holds the lease that the result has */
};

static size_t tasks, programs, arrivals;

size_t perform_count(void)
{
    return tasks;
}

static struct task *task_create(const json_t *arguments, bool creates, channel_done_fn *done, void *context)
{
    struct task *task = NEW(struct task);
    *task = (struct task){done,
                          context,
                          .pid_fd = -1,
                          .output_fd = -1,
                          .creates = creates,
                          .asks_lease = json_object_get(arguments, "lease_ms")};
    tasks++;
    return task;
}

static void destroy(struct task *task)
{
    mux_destroy(task->keeper);
    watch_destroy(task->exit);
    close_fd(&task->pid_fd);
    close_fd(&task->output_fd);
    programs -= task->pid > 0;
    arrivals -= task->arrives;
    tasks--;
    free(task);
}

static void finish(void *context, json_t *result, const struct error *err)
{
    struct task *task = context;
    channel_done_fn *done = task->done;
    void *done_context = task->context;
    if (task->asks_lease && result && server.is_private)
        leases_adopt(result, task->creates);
    AUTO_JSON json_t *kept = json_incref(result);
    const struct error why = err ? *err : (struct error){0};
    destroy(task);
    if (done)
        done(done_context, kept, err ? &why : NULL);
}

static json_t *read_result(int fd, int status, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, "the result", CLIENT_JSON_MAX, &text, err) < 0)
        buf_clear(&text);
    AUTO_JSON json_t *result = json_loadb(buf_text(&text), text.length, JSON_ALLOW_NUL, NULL);
    if (result && status == 0)
        return TAKE(result);
    AUTO_FREE char *how = describe_wait_status(status);
    if (json_object_get(result, "error"))
        error_from_json(err, json_object_get(result, "error"));
    else
        fail(err, ERR_INTERNAL, "hutch %s, and gave no result", how);
    return NULL;
}

static void on_program_ended(void *context)
{
    struct task *task = context;
    struct error err;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(task->pid, &status, 0));
    AUTO_JSON json_t *result = read_result(task->output_fd, status, &err);
    finish(task, result, result ? NULL : &err);
}

/* The request goes in a file, since every user can read a command line. */
static int start_program(struct task *task, const json_t *request, struct error *err)
{
    if (programs == PROGRAMS_MAX)
        return fail(err, ERR_UNAVAILABLE, "the server is busy with %d operations: try again", PROGRAMS_MAX);
    AUTO_FD int input = memfd_create("request", MFD_CLOEXEC);
    task->output_fd = memfd_create("result", MFD_CLOEXEC);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    if (input < 0 || task->output_fd < 0 || write_all(input, text, strlen(text)) < 0)
        return fail_errno(err, "cannot pass the request on");
    AUTO_FREE char *program = install_path("bin/hutch");
    pid_t pid = process_start(&(struct process){ARGV(program, CMDLINE_PERFORM), .own_group = true},
                              (int[]){input, task->output_fd, -1}, err);
    if (pid < 0)
        return -1;
    close_fd(&input); /* which leaves a descriptor free */
    task->pid = pid;
    programs++;
    task->pid_fd = pidfd_open(pid, 0);
    if (task->pid_fd < 0)
        return fail_errno(err, "cannot watch %s", program);
    task->exit = watch_readable(task->pid_fd, on_program_ended, task);
    return 0;
}

static int call_keeper(struct task *task, json_t *request, bool is_tool, struct error *err)
{
    if (!(task->keeper = client_connect(json_get_string(request, "name", ""), err)))
        return -1;
    if (is_tool)
        json_object_del(request, "name");
    task->channel = mux_call(task->keeper, json_incref(request),
                             is_tool ? tool_patience_ms(request) : KEEPER_MS, finish, task);
    return 0;
}

static bool would_create(const struct operation *operation, const json_t *arguments)
{
    const char *name = json_get_string(arguments, "name", NULL);
    return streq(operation->name, "fork") || ((operation->flags & OP_CREATES) &&
                                              (!name || sandbox_check_absent(name, &(struct error){0}) == 0));
}

/* One that is stopped, and kept or due to be cleared, must not lock callers out. */
static bool takes_room(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct error err;
    if (site_read(&site, name, &err) < 0)
        return err.code != ERR_NOT_FOUND;
    return keeper_is_alive(&site) || !(site_is_kept(&site) || lease_is_over(&site));
}

static int check_room(struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (server.is_private)
        return 0;
    if (store_list(&names, err) < 0)
        return -1;
    size_t count = arrivals, limit = (size_t)json_get_integer(server.options, "max_sandboxes", 0);
    for (char **name = names; *name; name++)
        count++;
    for (char **name = names; *name && count >= limit; name++)
        count -= !takes_room(*name);
    if (count < limit)
        return 0;
    fail(err, ERR_UNAVAILABLE, "the server has its limit of %zu sandboxes", limit);
    return error_hint(err, "try again when one has ended; the operator can raise --max-sandboxes");
}

static int begin(struct task *task, const struct operation *operation, json_t *request, struct error *err)
{
    bool is_tool = operation->flags & OP_AGENT, for_keeper = is_tool;
    FOR_EACH(known, keeper_operations)
        for_keeper |= streq(*known, operation->name);
    if (for_keeper && call_keeper(task, request, is_tool, err) == 0)
        return 0;
    /* A stopped sandbox has no keeper, but it may have a lease. */
    if (for_keeper && !(streq(operation->name, "renew") && err->code == ERR_UNAVAILABLE))
        return -1;
    return start_program(task, request, err);
}

struct task *perform_own(const char *name, json_t *arguments, channel_done_fn *done, void *context,
                         struct error *err)
{
    const struct operation *operation = operation_find(name);
    bool creates = would_create(operation, arguments);
    bool arrives =
        creates || ((operation->flags & OP_CREATES) && !takes_room(json_get_string(arguments, "name", "")));
    if (arrives && check_room(err) < 0)
        return NULL;

    struct task *task = task_create(arguments, creates, done, context);
    task->arrives = arrives;
    arrivals += arrives;
    AUTO_JSON json_t *request = client_request(name, arguments);
    if (begin(task, operation, request, err) == 0)
        return task;
    destroy(task);
    return NULL;
}

/* A tool's own parameters do not include the sandbox. */
static int validate(const struct operation *operation, json_t *arguments, struct error *err)
{
    if (!(operation->flags & OP_AGENT))
        return operation_validate(operation, arguments, err);
    AUTO_JSON json_t *name = json_incref(json_object_get(arguments, "name"));
    json_object_del(arguments, "name");
    if (check_name(json_string_value(name) ?: "", err) < 0 ||
        operation_validate(operation, arguments, err) < 0)
        return -1;
    return json_object_set(arguments, "name", name);
}

struct task *perform(const char *name, json_t *arguments, channel_done_fn *done, void *context,
                     struct error *err)
{
    const struct operation *operation = operation_find(name);
    if (validate(operation, arguments, err) < 0 || policy_apply(operation, arguments, err) < 0)
        return NULL;
    struct spare *spare = pool_take(name, arguments);
    if (!spare)
        return perform_own(name, arguments, done, context, err);
    struct task *task = task_create(arguments, true, done, context);
    pool_hand_out(spare, arguments, finish, task);
    return task;
}

void perform_cancel(struct task *task)
{
    if (!task)
        return;
    task->done = NULL;
    if (task->channel) {
        channel_cancel(task->channel);
        destroy(task);
    }
}

struct mux *perform_connect(const char *name, struct error *err)
{
    return policy_check_sandbox(name, err) < 0 ? NULL : client_connect(name, err);
}
