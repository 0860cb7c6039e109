#include "host/server/core/perform.h"

#include "host/cmdline/cmdline.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/permit.h"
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
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROGRAMS_MAX = 256,
    KEEPER_MS = 30000,
};

/* Beside the tools. */
static const char *const keeper_operations[] = {"control", "net_set", "port", "renew"};

struct task {
    LIST_ENTRY(task) link;
    channel_done_fn *done;
    void *context;
    char *sandbox; /* that it is about, or makes; "" if only the `hutch` will know */
    struct mux *keeper;
    struct channel *channel;
    pid_t pid;
    int pid_fd, output_fd;
    struct watch *exit;
    bool arrives;    /* it adds to the sandboxes that count */
    bool creates;    /* the sandbox is new, or from a pool */
    bool asks_lease; /* so a private server holds the lease that the result has */
};

static size_t tasks, programs;
static LIST_HEAD(, task) arrivals;

size_t perform_count(void)
{
    return tasks;
}

static struct task *task_create(const json_t *arguments, channel_done_fn *done, void *context)
{
    struct task *task = NEW(struct task);
    RECORD_FROM(args_renew, args, arguments);
    *task = (struct task){.done = done, context, xstrdup(args.name ?: ""), .pid_fd = -1, .output_fd = -1};
    task->asks_lease = args.lease_ms;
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
    if (task->arrives)
        LIST_REMOVE(task, link);
    free(task->sandbox);
    tasks--;
    free(task);
}

static void finish(void *context, json_t *result, const struct error *err)
{
    struct task *task = context;
    channel_done_fn *done = task->done;
    void *done_context = task->context;
    if (task->asks_lease && task->keeper) /* a keeper must not name another sandbox */
        json_object_set_new(result, "name", json_string(task->sandbox));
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
    const json_t *error = json_object_get(result, "error");
    if (error)
        error_from_json(err, error);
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

static int call_keeper(struct task *task, const struct operation *operation, json_t *arguments,
                       struct error *err)
{
    bool is_tool = operation->flags & OP_AGENT;
    if (!(task->keeper = client_connect(task->sandbox, err)))
        return -1;
    permit_request(task->sandbox, operation->name, arguments);
    json_t *request = client_request(operation->name, arguments);
    if (is_tool)
        json_object_del(request, "name");
    task->channel =
        mux_call(task->keeper, request, is_tool ? tool_patience_ms(request) : KEEPER_MS, finish, task);
    return 0;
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

static const struct task *find_arrival(const char *name)
{
    const struct task *task = LIST_FIRST(&arrivals);
    while (task && !(*name && streq(task->sandbox, name)))
        task = LIST_NEXT(task, link);
    return task;
}

/* A sandbox is in the state folder from early in its start, and must not count twice until the end of it. */
static int check_room(const char *arriving, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    size_t count = 0, limit = (size_t)server.args.max_sandboxes;
    const struct task *task;
    LIST_FOREACH(task, &arrivals, link)
        count += !*task->sandbox || find_arrival(task->sandbox) == task;
    for (char **name = names; *name; name++)
        count += !find_arrival(*name);
    for (char **name = names; *name && count >= limit; name++)
        count -= !find_arrival(*name) && !takes_room(*name);
    if (count < limit || find_arrival(arriving))
        return 0;
    fail(err, ERR_UNAVAILABLE, "the server has its limit of %zu sandboxes", limit);
    return error_hint(err, "try again when one has ended; the operator can raise --max-sandboxes");
}

/* Takes a place under the cap. So that the name is known, it is made up here, unless a computer file has it.
 */
static int reserve_room(struct task *task, const struct operation *operation, json_t *request,
                        struct error *err)
{
    RECORD_FROM(args_start, args, request);
    RECORD_FROM(args_fork, fork, request);
    AUTO_FREE char *service = xstrndup(operation->name, strcspn(operation->name, "_"));
    bool makes_up = !args.name && !args.file && !server.is_private;
    free(task->sandbox);
    task->sandbox = makes_up ? sandbox_make_up_name(streq(service, "start") ? "sandbox" : service) : xstrdup(*fork.new ? fork.new : args.name ?: "");
    if (makes_up)
        json_object_update_new(request, json_pack("{s:s, s:b}", "name", task->sandbox, "must_be_new", true));
    task->creates = !*task->sandbox || sandbox_check_absent(task->sandbox, IGNORE_ERROR) == 0;
    if (server.is_private || (!task->creates && takes_room(task->sandbox)))
        return 0;
    if (check_room(task->sandbox, err) < 0)
        return -1;
    task->arrives = true;
    LIST_INSERT_HEAD(&arrivals, task, link);
    return 0;
}

static int begin(struct task *task, const struct operation *operation, json_t *arguments, struct error *err)
{
    bool for_keeper = operation->flags & OP_AGENT;
    FOR_EACH(known, keeper_operations)
        for_keeper |= streq(*known, operation->name);
    if (for_keeper && call_keeper(task, operation, arguments, err) == 0)
        return 0;
    /* A stopped sandbox has no keeper, but it may have a lease. */
    if (for_keeper && !(streq(operation->name, "renew") && err->code == ERR_UNAVAILABLE))
        return -1;
    AUTO_JSON json_t *request = client_request(operation->name, arguments);
    bool may_create = (operation->flags & OP_CREATES) || streq(operation->name, "fork");
    return may_create && reserve_room(task, operation, request, err) < 0 ? -1
                                                                         : start_program(task, request, err);
}

struct task *perform_own(const char *name, json_t *arguments, channel_done_fn *done, void *context,
                         struct error *err)
{
    struct task *task = task_create(arguments, done, context);
    if (begin(task, operation_find(name), arguments, err) == 0)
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
    struct task *task = task_create(arguments, done, context);
    task->creates = true;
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
