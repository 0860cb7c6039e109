#include "host/server/core/pool.h"

#include "host/sandbox/permit.h"
#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "host/server/core/policy.h"
#include "host/server/core/server.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <sys/queue.h>

enum {
    POOL_MAX = 256,
    UNHELD_MS = 30000, /* a spare's lease, for a server that dies before it can hold it */
    FIRST_FRAME_MS = 60000,
    CHECK_MS = 5000,
    CLAIM_MS = 30000,
    REFILL_MS = 250, /* so that a start does not compete with the first calls on what was handed out */
    BACKOFF_MAX_MS = 60000,
};

struct spare {
    TAILQ_ENTRY(spare) link;
    struct pool *pool;
    char *name;
    struct mux *keeper;
    struct channel *hold, *call;
    /* From pool_hand_out() on. */
    json_t *arguments;
    channel_done_fn *done;
    void *context;
};

static struct pool {
    const char *name, *operation;
    const char *flag;               /* a boolean option that it is started with */
    const char *check, *expression; /* a cheap tool that only a working computer answers */
    json_t *options;                /* NULL unless --pool names it */
    int64_t size, ready, hits, misses, failures, backoff_ms;
    TAILQ_HEAD(, spare) spares;
    struct timer *refill;
    bool is_filling;       /* one start at a time is due or under way */
    struct spare *warming; /* the last step of that: its first screenshot */
} pools[] = {
    {"browser", "browser_start", NULL, "browser_evaluate", "0"},
    {"live-browser", "browser_start", "live", "browser_evaluate", "0"},
    {"desktop", "desktop_start", NULL, "computer_pointer_position"},
};

static bool ended;

static void spare_destroy(struct spare *spare)
{
    channel_cancel(spare->call);
    channel_cancel(spare->hold);
    mux_destroy(spare->keeper);
    json_decref(spare->arguments);
    free(spare->name);
    free(spare);
}

/* By force, as it may be hung. */
static void remove_sandbox(const char *name)
{
    AUTO_JSON json_t *arguments = json_pack("{s:s, s:b}", "name", name, "force", true);
    perform_own("rm", arguments, NULL, NULL, IGNORE_ERROR);
}

static void plan_refill(struct pool *pool, int64_t delay_ms)
{
    if (ended || pool->is_filling || pool->ready >= pool->size)
        return;
    pool->is_filling = true;
    timer_start(pool->refill, delay_ms);
}

static void note_failure(struct pool *pool, const struct error *err)
{
    log_line("the %s pool: %s", pool->name, err->message);
    pool->failures++;
    pool->backoff_ms = MIN(MAX(2 * pool->backoff_ms, REFILL_MS), BACKOFF_MAX_MS);
    plan_refill(pool, pool->backoff_ms);
}

static void fail_to_fill(struct pool *pool, const struct error *err)
{
    if (pool->warming) {
        remove_sandbox(pool->warming->name);
        spare_destroy(TAKE(pool->warming));
    }
    pool->is_filling = false;
    note_failure(pool, err);
}

static void take_out(struct pool *pool, struct spare *spare)
{
    TAILQ_REMOVE(&pool->spares, spare, link);
    pool->ready--;
}

static void on_lost(void *context, json_t *result, const struct error *why)
{
    struct spare *spare = context;
    struct pool *pool = spare->pool;
    spare->hold = NULL;
    if (spare->call)
        return; /* which fails too */
    const struct error *err =
        FAILURE(ERR_UNAVAILABLE, "sandbox \"%s\" was lost while it waited", spare->name);
    take_out(pool, spare);
    remove_sandbox(spare->name); /* if only its keeper crashed */
    spare_destroy(spare);
    note_failure(pool, err);
}

static void on_warmed(void *context, json_t *result, const struct error *err)
{
    struct pool *pool = context;
    struct spare *spare = pool->warming;
    spare->call = NULL;
    if (err) {
        fail_to_fill(pool, err);
        return;
    }
    TAILQ_INSERT_TAIL(&pool->spares, spare, link);
    pool->warming = NULL;
    pool->ready++;
    pool->is_filling = false;
    plan_refill(pool, 0);
}

static void on_started(void *context, json_t *status, const struct error *why)
{
    struct pool *pool = context;
    const char *name = json_get_string(status, "name", "");
    if (ended) {
        if (status)
            remove_sandbox(name);
        return;
    }
    struct error err;
    struct mux *keeper = why ? NULL : client_connect(name, &err);
    if (!keeper) {
        fail_to_fill(pool, why ?: &err);
        return;
    }
    struct spare *spare = pool->warming = NEW(struct spare);
    *spare = (struct spare){.pool = pool, .name = xstrdup(name), .keeper = keeper};
    spare->hold = channel_open(keeper, client_request("spare_hold", NULL));
    channel_watch(spare->hold, NULL, on_lost, spare);
    spare->call =
        mux_call(keeper, client_request("computer_screenshot", NULL), FIRST_FRAME_MS, on_warmed, pool);
}

static void fill(void *context)
{
    struct pool *pool = context;
    struct error err;
    AUTO_JSON json_t *arguments = json_pack("{s:b, s:i}", "spare", true, "lease_ms", UNHELD_MS);
    json_object_update_missing(arguments, pool->options);
    if (!perform_own(pool->operation, arguments, on_started, pool, &err))
        fail_to_fill(pool, &err);
}

static int configure(const char *text, struct error *err)
{
    FOR_EACH(pool, pools) {
        const char *rest = after_prefix(text, pool->name);
        if (!rest || *rest != '=')
            continue;
        if (pool->options)
            return fail(err, ERR_INVALID_ARGUMENT, "that kind is given twice");
        pool->options = json_object();
        pool->refill = timer_new(fill, pool);
        TAILQ_INIT(&pool->spares);
        if (pool->flag)
            json_object_set_new(pool->options, pool->flag, json_true());
        return parse_integer(rest + 1, 0, POOL_MAX, &pool->size, err)
                   ?: policy_apply(operation_find(pool->operation), pool->options, err);
    }
    return fail(err, ERR_INVALID_ARGUMENT, "expected browser=N, live-browser=N or desktop=N");
}

int pools_begin(struct error *err)
{
    for (const char *const *text = server.args.pool; text && *text; text++)
        if (configure(*text, err) < 0)
            return error_prefix(err, "--pool %s", *text);
    int64_t room = server.args.max_sandboxes;
    FOR_EACH(pool, pools) {
        room -= pool->size;
        plan_refill(pool, 0);
    }
    return room < 0 ? fail(err, ERR_INVALID_ARGUMENT, "the pools are larger than --max-sandboxes") : 0;
}

void pools_end(void)
{
    ended = true;
    FOR_EACH(pool, pools) {
        timer_destroy(TAKE(pool->refill));
        if (pool->warming)
            spare_destroy(TAKE(pool->warming));
        for (struct spare *spare = TAILQ_FIRST(&pool->spares), *next; spare; spare = next) {
            next = TAILQ_NEXT(spare, link);
            take_out(pool, spare);
            spare_destroy(spare);
        }
    }
}

json_t *pools_describe(void)
{
    json_t *all = json_object();
    FOR_EACH(pool, pools)
        if (pool->options)
            json_object_set_new(all, pool->name,
                                json_pack("{s:I, s:I, s:I, s:I, s:I}", "size", (json_int_t)pool->size,
                                          "ready", (json_int_t)pool->ready, "hits", (json_int_t)pool->hits,
                                          "misses", (json_int_t)pool->misses, "failures",
                                          (json_int_t)pool->failures));
    return all;
}

static const struct param *claim_params(void)
{
    return operation_find("spare_claim")->params;
}

static bool says_nothing(const char *option, const json_t *value)
{
    return json_is_false(value) || streq(option, "must_be_new") ||
           (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0) ||
           (streq(option, "profile_mode") && streq(json_string_value(value), "ephemeral"));
}

/* The options that a claim cannot change, in one spelling. */
static json_t *essence(const char *operation, json_t *arguments)
{
    json_t *fixed = params_select(operation_find(operation)->params, NULL, true);
    const char *option;
    json_t *value;
    json_object_foreach(arguments, option, value)
        if (!param_find(claim_params(), option) && !says_nothing(option, value))
            json_object_set(fixed, option, value);
    return fixed;
}

struct spare *pool_take(const char *operation, json_t *arguments)
{
    FOR_EACH(pool, pools) {
        if (!pool->options || !streq(pool->operation, operation))
            continue;
        AUTO_JSON json_t *wanted = essence(operation, arguments);
        AUTO_JSON json_t *held = essence(operation, pool->options);
        if (!json_equal(wanted, held))
            continue;
        struct spare *spare = TAILQ_FIRST(&pool->spares);
        if (spare)
            take_out(pool, spare);
        else
            pool->misses++;
        plan_refill(pool, REFILL_MS);
        return spare;
    }
    return NULL;
}

static void start_instead(struct spare *spare, const struct error *why)
{
    struct error err = *why;
    error_prefix(&err, "sandbox \"%s\" was not handed out", spare->name);
    note_failure(spare->pool, &err);
    spare->pool->misses++;
    remove_sandbox(spare->name);
    if (!perform_own(spare->pool->operation, spare->arguments, spare->done, spare->context, &err))
        spare->done(spare->context, NULL, &err);
}

static void on_claimed(void *context, json_t *status, const struct error *err)
{
    struct spare *spare = context;
    spare->call = NULL;
    if (err) {
        start_instead(spare, err);
    } else {
        spare->pool->hits++;
        spare->pool->backoff_ms = 0; /* not sooner, since spares may all die just after their start */
        restate_stored_facts(spare->name, status);
        spare->done(spare->context, status, NULL);
    }
    spare_destroy(spare);
}

static void on_checked(void *context, json_t *result, const struct error *err)
{
    struct spare *spare = context;
    if (err) {
        on_claimed(spare, NULL, err);
        return;
    }
    AUTO_JSON json_t *terms = params_select(claim_params(), spare->arguments, false);
    permit_request(spare->name, "spare_claim", terms);
    spare->call = mux_call(spare->keeper, client_request("spare_claim", terms), CLAIM_MS, on_claimed, spare);
}

void pool_hand_out(struct spare *spare, json_t *arguments, channel_done_fn *done, void *context)
{
    const struct pool *pool = spare->pool;
    spare->arguments = json_incref(arguments);
    spare->done = done;
    spare->context = context;
    spare->call =
        mux_call(spare->keeper, json_pack("{s:s, s:s*}", "op", pool->check, "expression", pool->expression),
                 CHECK_MS, on_checked, spare);
}
