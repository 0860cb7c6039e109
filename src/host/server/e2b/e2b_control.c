/* E2B's control plane. Each route is a chain of our operations, which goes on if the caller leaves. */
#include "host/sandbox/sandbox.h"
#include "host/server/core/perform.h"
#include "host/server/core/policy.h"
#include "host/server/core/server.h"
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_access.h"
#include "host/server/e2b/e2b_shapes.h"
#include "host/server/router.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <errno.h>

enum {
    BODY_MAX = 1 << 20,
    FORKS_MAX = 20,
};

struct job;
/* It answers the job, runs its next operation, or fails. */
typedef int step_fn(struct job *job, json_t *result, struct error *err);

struct control_route {
    const char *method, *path;
    step_fn *begin;
    const struct record *body, *query;
    const char *first; /* an operation whose result `begin` gets. A status is running, paused or stopped */
};

struct job {
    struct exchange *exchange; /* NULL once the caller has left */
    const struct control_route *route;
    char *id;
    json_t *body, *query;
    struct sandbox_status status; /* if the route asks for that first */
    json_t *list;                 /* forks that are made */
    int64_t lease_ms, forks_wanted;
    step_fn *next;
    void (*failed)(struct job *job, const struct error *err);
};

static void job_destroy(void *context)
{
    struct job *job = context;
    json_decref(job->body);
    json_decref(job->query);
    record_clear(&job->status);
    json_decref(job->list);
    free(job->id);
    free(job);
}

static int status_of(const struct error *err)
{
    return err->errnum == ENOSYS ? 501 : error_http_status(err->code);
}

static void job_fail(struct job *job, const struct error *err)
{
    if (job->exchange)
        e2b_reply_error(job->exchange, status_of(err), err);
    job_destroy(job);
}

/* Steals `value`, which may be NULL. */
static int job_reply(struct job *job, int status, json_t *value)
{
    if (job->exchange && value)
        reply_json(job->exchange, status, value);
    else if (job->exchange)
        reply_bytes(job->exchange, status, NULL, "", 0);
    json_decref(value);
    job_destroy(job);
    return 0;
}

static void on_performed(void *context, json_t *result, const struct error *why)
{
    struct job *job = context;
    struct error err;
    if (!result || job->next(job, result, &err) < 0)
        job->failed(job, result ? &err : why);
}

/* Steals `arguments`, which may be NULL, and adds the job's sandbox to them. */
static int job_run(struct job *job, const char *operation, json_t *arguments, step_fn *next,
                   struct error *err)
{
    AUTO_JSON json_t *all = arguments ?: json_object();
    if (job->id)
        json_object_set_new(all, "name", json_string(job->id));
    job->next = next;
    return perform(operation, all, on_performed, job, err) ? 0 : -1;
}

static int reply_nothing(struct job *job, json_t *result, struct error *err)
{
    return job_reply(job, 204, NULL);
}

static json_t *describe_with_access(const struct job *job, const json_t *result)
{
    RECORD_FROM(sandbox_status, status, result);
    const char *id = status.name;
    AUTO_FREE char *domain = job->exchange ? e2b_domain(exchange_request(job->exchange), id) : NULL;
    json_t *sandbox = e2b_describe(&status);
    json_object_update_new(sandbox,
                           json_pack("{s:s, s:s*}", "envdAccessToken", e2b_token(id).text, "domain", domain));
    return sandbox;
}

static int reply_sandbox(struct job *job, json_t *status, struct error *err)
{
    return job_reply(job, 200, describe_with_access(job, status));
}

static int reply_created(struct job *job, json_t *status, struct error *err)
{
    return job_reply(job, 201, describe_with_access(job, status));
}

/* pause() suspends the lease. A `stop`, a reboot or `hutch pause` leaves it running. */
static bool lease_is_running(const struct job *job)
{
    return job->status.lease_ends_ms > 0;
}

static int refuse_paused(const struct job *job, struct error *err)
{
    fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is paused", job->id);
    return error_hint(err, "connect to it to resume it");
}

static json_t *lease_arguments(const struct job *job)
{
    return json_pack("{s:I}", "lease_ms", (json_int_t)job->lease_ms);
}

static int create(struct job *job, json_t *unused, struct error *err)
{
    json_t *arguments = e2b_start_arguments(job->body, job->lease_ms, err);
    job->id = e2b_new_id();
    return arguments ? job_run(job, "start", arguments, reply_created, err) : -1;
}

static int reply_page(struct job *job, json_t *statuses, struct error *err)
{
    if (!job->exchange)
        return reply_nothing(job, NULL, err);
    const char *next;
    bool is_old = !after_prefix(exchange_request(job->exchange)->target, "/v2/");
    AUTO_JSON json_t *page = e2b_page(statuses, job->query, is_old, &next, err);
    if (!page)
        return -1;
    AUTO_HEAD struct http_head head = reply_head(200, "application/json");
    if (next)
        http_add(&head, "X-Next-Token", next);
    AUTO_FREE char *text = json_dumps(page, JSON_COMPACT);
    exchange_respond(job->exchange, &head, text, strlen(text));
    job_destroy(job);
    return 0;
}

static int reply_metrics(struct job *job, json_t *status, struct error *err)
{
    bool has_now = false;
    return e2b_period_has_now(job->query, &has_now, err)
               ?: job_reply(job, 200, has_now ? e2b_metrics(&job->status) : json_array());
}

static int set_timeout(struct job *job, json_t *status, struct error *err)
{
    if (e2b_is_paused(&job->status) && !lease_is_running(job))
        return refuse_paused(job, err);
    return job_run(job, "renew", lease_arguments(job), reply_nothing, err);
}

static int suspend_lease(struct job *job, json_t *status, struct error *err)
{
    return job_run(job, "renew", json_pack("{s:b}", "suspend", true), reply_nothing, err);
}

static int check_keeps_memory(const struct job *job, struct error *err)
{
    RECORD_FROM(e2b_pause, pause, job->body);
    if (pause.memory)
        return 0;
    return e2b_unsupported(err, "pausing or resuming without memory", "fork() copies the files alone");
}

static int pause_sandbox(struct job *job, json_t *status, struct error *err)
{
    if (check_keeps_memory(job, err) < 0)
        return -1;
    if (!e2b_is_paused(&job->status))
        return job_run(job, "pause", NULL, suspend_lease, err);
    return lease_is_running(job) ? suspend_lease(job, status, err) : refuse_paused(job, err);
}

static int reply_renewed(struct job *job, json_t *lease, struct error *err)
{
    return job_run(job, "status", NULL, reply_sandbox, err);
}

static int resume(struct job *job, json_t *lease, struct error *err)
{
    return job_run(job, "resume", NULL, reply_created, err);
}

static void refuse_start(struct job *job, const struct error *why)
{
    struct error err = *why;
    if (sandbox_check_absent(job->id, IGNORE_ERROR) == 0)
        fail(&err, ERR_NOT_FOUND, "there is no E2B sandbox \"%s\"", job->id);
    job_fail(job, &err);
}

/*
 * Not as a caller's start, which would hold today's defaults against a sandbox that was made earlier. So it
 * must make none in place of one that was killed meanwhile.
 */
static int start_again(struct job *job, json_t *lease, struct error *err)
{
    AUTO_JSON json_t *arguments = json_pack("{s:s, s:b}", "name", job->id, "must_exist", true);
    job->next = reply_created;
    job->failed = refuse_start;
    return perform_own("start", arguments, on_performed, job, err) ? 0 : -1;
}

/* It never shortens a lease that is running. */
static int connect_sandbox(struct job *job, json_t *status, struct error *err)
{
    step_fn *then = streq(job->status.state, "stopped")  ? start_again
                    : streq(job->status.state, "paused") ? resume
                                                         : reply_renewed;
    if (then == resume && check_keeps_memory(job, err) < 0)
        return -1;
    if (job->status.lease_ends_ms < loop_wall_clock() + job->lease_ms)
        return job_run(job, "renew", lease_arguments(job), then, err);
    return (e2b_is_paused(&job->status) ? then : reply_sandbox)(job, status, err);
}

/* `status` is that of the fork before, if it was made. */
static int fork_next(struct job *job, json_t *status, struct error *err)
{
    if (status)
        json_array_append_new(job->list, json_pack("{s:o}", "sandbox", describe_with_access(job, status)));
    if (!job->exchange || (int64_t)json_array_size(job->list) == job->forks_wanted)
        return job_reply(job, 201, TAKE(job->list));
    AUTO_FREE char *id = e2b_new_id();
    return job_run(job, "fork", json_pack("{s:s, s:I}", "new", id, "lease_ms", (json_int_t)job->lease_ms),
                   fork_next, err);
}

static void on_fork_failed(struct job *job, const struct error *why)
{
    struct error err = *why;
    do
        json_array_append_new(job->list, json_pack("{s:{s:i, s:o}}", "error", "code", status_of(&err),
                                                   "message", json_text(err.message)));
    while (fork_next(job, NULL, &err) < 0);
}

static int fork_sandbox(struct job *job, json_t *status, struct error *err)
{
    RECORD_FROM(e2b_fork, fork, job->body);
    if (fork.count < 1 || fork.count > FORKS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "count: expected 1 to %d", FORKS_MAX);
    job->forks_wanted = fork.count;
    job->list = json_array();
    job->failed = on_fork_failed;
    return fork_next(job, NULL, err);
}

static int reply_snapshot(struct job *job, json_t *image, struct error *err)
{
    const char *name = json_get_string(image, "name", "");
    return job_reply(job, 201, json_pack("{s:s, s:[s]}", "snapshotID", name, "names", name));
}

static int snapshot(struct job *job, json_t *status, struct error *err)
{
    AUTO_FREE char *made_up = e2b_new_id();
    RECORD_FROM(e2b_snapshot, wanted, job->body);
    return job_run(job, "snapshot", json_pack("{s:s}", "template", wanted.name ?: made_up), reply_snapshot,
                   err);
}

static int update_network(struct job *job, json_t *status, struct error *err)
{
    if (streq(job->status.state, "stopped"))
        return refuse_paused(job, err);
    json_t *rules = e2b_network_changes(job->status.network, job->body, err);
    return rules ? job_run(job, "net_set", rules, reply_nothing, err) : -1;
}

// clang-format off
static const struct control_route control_routes[] = {
    {"POST", "/sandboxes", create, &e2b_new_sandbox_record},
    {"GET", "/sandboxes", reply_page, .first = "ls", .query = &e2b_listing_record},
    {"GET", "/sandboxes/{id}", reply_sandbox, .first = "status"},
    {"DELETE", "/sandboxes/{id}", reply_nothing, .first = "rm"},
    {"POST", "/sandboxes/{id}/connect", connect_sandbox, &e2b_connect_record, .first = "status"},
    {"POST", "/sandboxes/{id}/resume", connect_sandbox, &e2b_resume_record, .first = "status"},
    {"POST", "/sandboxes/{id}/timeout", set_timeout, &e2b_timeout_record, .first = "status"},
    {"POST", "/sandboxes/{id}/pause", pause_sandbox, &e2b_pause_record, .first = "status"},
    {"POST", "/sandboxes/{id}/fork", fork_sandbox, &e2b_fork_record, .first = "status"},
    {"POST", "/sandboxes/{id}/snapshots", snapshot, &e2b_snapshot_record, .first = "status"},
    {"PUT", "/sandboxes/{id}/network", update_network, &e2b_new_network_record, .first = "status"},
    {"GET", "/sandboxes/{id}/metrics", reply_metrics, .query = &e2b_period_record, .first = "status"},
};

/* The beginnings of all the control plane's paths, and what to do where no route serves one. */
static const struct area {
    const char *prefix, *hint;
} areas[] = {
    {"/sandboxes", ""},
    {"/templates", "the operator manages templates with `hutch image`"},
    {"/snapshots", "the operator lists them with `hutch image ls`"},
    {"/volume", "the operator can give `hutch serve` --mount"},
    {"/secrets", "the operator manages secrets with `hutch secret`"},
};
// clang-format on

static int on_looked(struct job *job, json_t *status, struct error *err)
{
    record_read(&sandbox_status_record, status, &job->status, NULL);
    /* A keeper can renew a lease or end its sandbox, also while its guest is too busy to answer. */
    if (streq(job->status.state, "unreachable") && !job->status.keeper_pid)
        return fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" is unreachable", job->id);
    return job->route->begin(job, status, err);
}

static void on_left(void *context)
{
    ((struct job *)context)->exchange = NULL;
}

static int begin(struct job *job, const struct buf *body, struct error *err)
{
    const struct http_head *request = exchange_request(job->exchange);
    if (request_check_headers(request, false, err) < 0 ||
        !(job->query = e2b_read_query(request->target, job->route->query, err)) ||
        !(job->body = request_json(body, err)) || e2b_check_fields(job->body, job->route->body, err) < 0 ||
        e2b_check_body(job->body, &job->lease_ms, err) < 0)
        return -1;
    if (job->id && !e2b_is_id(job->id))
        return fail(err, ERR_NOT_FOUND, "there is no E2B sandbox \"%.100s\"", job->id);
    if (job->id && policy_check_sandbox(job->id, err) < 0)
        return -1;
    const char *first = job->route->first;
    return first ? job_run(job, first, NULL, streq(first, "status") ? on_looked : job->route->begin, err)
                 : job->route->begin(job, NULL, err);
}

static void on_body(void *context, struct exchange *exchange, const struct buf *body, const struct error *why)
{
    struct job *job = context;
    struct error err;
    exchange_watch(exchange, on_left, job);
    if (why || begin(job, body, &err) < 0)
        job_fail(job, why ?: &err);
}

static bool begin_job(struct exchange *exchange, const char *path)
{
    FOR_EACH(route, control_routes) {
        AUTO_JSON json_t *captured = url_match(route->path, path);
        if (!captured || !streq(route->method, exchange_request(exchange)->method))
            continue;
        struct job *job = NEW(struct job);
        *job =
            (struct job){exchange, route, json_to_bytes(json_object_get(captured, "id")), .failed = job_fail};
        exchange_watch(exchange, job_destroy, job);
        exchange_collect(exchange, BODY_MAX, on_body, job);
        return true;
    }
    return false;
}

bool e2b_control_serve(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    const char *path =
        after_prefix(request->target, "/v2") ?: after_prefix(request->target, "/v3") ?: request->target;
    const struct area *area = areas;
    while (area < areas + COUNT(areas) && !after_prefix(path, area->prefix))
        area++;
    if (area == areas + COUNT(areas) || server.is_private)
        return false;
    struct error err;
    if (!key_admits(request)) {
        fail(&err, ERR_DENIED, "the API key is missing or wrong");
        error_hint(&err, "E2B_API_KEY must be the key of `hutch serve`");
        e2b_reply_error(exchange, 401, &err);
    } else if (!begin_job(exchange, path)) {
        AUTO_FREE char *what = xasprintf("E2B's %.20s %.*s", request->method,
                                         (int)strcspn(request->target, "?"), request->target);
        e2b_unsupported(&err, what, area->hint);
        e2b_reply_error(exchange, status_of(&err), &err);
    }
    return true;
}
