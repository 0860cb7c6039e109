/*
 * `service_start` and `service_stop`. A service's status can change before its processes are gone, so one
 * that was replaced stays listed, as retired, until they are; its successor is launched only then.
 */
#include "inside/guest/process/services.h"

#include "inside/guest/process/logs.h"
#include "inside/guest/process/process.h"
#include "inside/guest/process/ready.h"
#include "inside/guest/requests.h"
#include "lib/base/text.h"

#include <errno.h>
#include <sys/queue.h>
#include <sys/wait.h>

enum {
    SERVICES_MAX = 256,
    NAME_LENGTH_MAX = 128,
    DEFAULT_TIMEOUT_MS = 30000,
    ANNOUNCE_MS = 30000,
    RESTART_FIRST_MS = 50, /* doubled for each quick restart */
    QUICK_RESTARTS_MAX = 5,
    QUICK_MS = 10000, /* a run is quick unless it stays ready for this long */
};

enum status {
    STARTING,
    READY,
    STOPPED,
    FAILED
};

static const char *const status_names[] = {"starting", "ready", "stopped", "failed"};

struct service {
    TAILQ_ENTRY(service) link;
    uint64_t serial;
    struct guest_service_start request;
    const char *name, *label;
    struct program program;

    enum status status;
    char *detail;
    char **captures;
    struct channel *starter; /* waits for the first readiness */
    bool failed_final;       /* a check that is marked so */
    bool was_ready, launch_due, retired;
    int quick_restarts;
    int64_t ready_since;

    struct process *process; /* until its tree is gone */
    struct feed *feed;
    struct ready *ready;
    struct timer *deadline, *backoff, *patience;
};

/* A service_stop that waits. It does not cover services that were started after it. */
struct stop {
    LIST_ENTRY(stop) link;
    struct channel *channel;
    char *name;
    uint64_t last_serial;
    json_t *ended; /* the names of what outlasted a grace that it asked for, or NULL */
};

static TAILQ_HEAD(, service) services = TAILQ_HEAD_INITIALIZER(services);
static LIST_HEAD(, stop) stops;
static uint64_t last_serial;
static struct mux *keeper;

static bool is_running(const struct service *service)
{
    return service->status == STARTING || service->status == READY;
}

static bool belongs_to(const struct service *service, const char *name)
{
    const char *rest = after_prefix(service->name, name);
    return rest && (*rest == '\0' || *rest == '.');
}

static void set_status(struct service *service, enum status status, const char *detail)
{
    service->status = status;
    free(service->detail);
    service->detail = detail ? xstrdup(detail) : NULL;
    if (status != READY)
        strv_free(TAKE(service->captures));
}

static json_t *describe(const struct service *service)
{
    return RECORD_JSON(guest_service, .status = status_names[service->status], .final = service->failed_final,
                       .detail = service->detail, .captures = (const char *const *)service->captures);
}

static void announce(const struct service *service, bool restarting)
{
    json_t *news = describe(service);
    json_object_update_new(news, json_pack("{s:s, s:s, s:b}", "op", "service_changed", "name", service->name,
                                           "restarting", restarting));
    mux_call(keeper, news, ANNOUNCE_MS, NULL, NULL);
}

static void stop_checking(struct service *service)
{
    ready_destroy(TAKE(service->ready));
    timer_stop(service->deadline);
}

static void end_tree(void *context)
{
    struct service *service = context;
    if (service->process)
        process_end(service->process);
}

/* The present run is over, unasked. `why` goes to a waiting starter, and `detail` into the status. */
static void run_over(struct service *service, enum status status, const char *detail, const struct error *why,
                     bool for_good)
{
    bool lasted = service->status == READY && loop_now() - service->ready_since >= QUICK_MS;
    if (lasted)
        service->quick_restarts = 0;
    set_status(service, status, detail);
    bool answered = service->starter != NULL;
    if (answered)
        channel_fail(TAKE(service->starter), why);
    stop_checking(service);
    end_tree(service);
    if (answered)
        return;

    const char *rule = service->request.restart;
    bool restarting = !for_good && service->was_ready &&
                      (streq(rule, "always") || (streq(rule, "on-failure") && status == FAILED));
    if (restarting && service->quick_restarts == QUICK_RESTARTS_MAX) {
        AUTO_FREE char *verdict = xasprintf("%s, after %d restarts in a row", detail, QUICK_RESTARTS_MAX);
        set_status(service, FAILED, verdict);
        restarting = false;
    }
    announce(service, restarting);
    if (restarting) {
        service->status = STARTING;
        timer_start(service->backoff, RESTART_FIRST_MS << service->quick_restarts++);
    }
}

/* Fails a start, with the program's last words after `what`. */
static void fail_with_output(struct service *service, enum error_code code, const char *what)
{
    struct error err;
    AUTO_FREE char *output = feed_tail(service->feed);
    fail(&err, code, "%s%s%s", what, *output ? ": " : "", output);
    run_over(service, FAILED, err.message, &err, false);
}

static void on_checked(void *context, char **captures, const struct error *err)
{
    struct service *service = context;
    if (err) {
        struct error why = *err;
        why.code = ERR_COMPUTER_FAILED;
        error_prefix(&why, "%s is not usable", service->label);
        service->failed_final = true;
        run_over(service, FAILED, why.message, &why, true);
        return;
    }
    stop_checking(service);
    set_status(service, READY, NULL);
    service->captures = captures;
    service->was_ready = true;
    service->ready_since = loop_now();
    if (service->starter)
        channel_reply(TAKE(service->starter),
                      RECORD_JSON(guest_service, .captures = (const char *const *)captures));
    else
        announce(service, false);
}

static void on_deadline(void *context)
{
    struct service *service = context;
    AUTO_FREE char *what =
        xasprintf("%s was not ready within %g s (%s)", service->label,
                  (double)service->request.timeout_ms / 1000, ready_obstacle(service->ready));
    fail_with_output(service, ERR_TIMEOUT, what);
}

static void on_line(void *context, const char *line)
{
    struct service *service = context;
    if (service->ready)
        ready_saw_line(service->ready, line);
}

static void on_started(void *context, pid_t pid)
{
    struct service *service = context;
    if (service->ready)
        ready_begin(service->ready);
}

static void on_exited(void *context, const struct process_exit *exit)
{
    struct service *service = context;
    feed_flush(service->feed); /* its last words may yet make it ready */
    /* A wrapper script that does not exec turns its program's signal into a status. */
    int signal_number = exit->exit_code - 128;
    bool relayed = service->request.wrapped && signal_number > 0 && signal_number < NSIG;
    AUTO_FREE char *how = describe_wait_status(relayed ? W_EXITCODE(0, signal_number) : exit->status);
    AUTO_FREE char *what =
        xasprintf("%s %s%s", service->label, how, exit->out_of_memory ? " for lack of memory" : "");
    if (service->status == READY)
        run_over(service, exit->exit_code == 0 ? STOPPED : FAILED, what, NULL, false);
    else if (!service->ready)
        end_tree(service); /* it had been stopped, or had failed a check */
    else if (exit->failure)
        run_over(service, FAILED, exit->failure->message, exit->failure, false);
    else
        fail_with_output(service, ERR_COMPUTER_FAILED, what);
}

static void settle(void);

static void on_gone(void *context)
{
    struct service *service = context;
    process_release(TAKE(service->process));
    feed_flush(service->feed);
    feed_release(TAKE(service->feed));
    timer_stop(service->patience);
    settle();
}

static void launch(struct service *service)
{
    static const struct process_events events = {on_started, on_exited, on_gone};
    struct error err;
    int output = -1;
    service->launch_due = false;
    service->process = process_launch_piped(&service->program, &output, &events, service, &err);
    if (!service->process) {
        run_over(service, FAILED, err.message, &err, false);
        return;
    }
    service->feed = feed_create(service->name, output, on_line, service);
    service->ready = ready_create(&service->request, &service->program, on_checked, service);
    timer_start(service->deadline, service->request.timeout_ms);
}

static void on_backoff(void *context)
{
    struct service *service = context;
    service->launch_due = true;
    settle();
}

static void service_destroy(struct service *service)
{
    timer_destroy(service->deadline);
    timer_destroy(service->backoff);
    timer_destroy(service->patience);
    program_clear(&service->program);
    record_clear(&service->request);
    strv_free(service->captures);
    free(service->detail);
    free(service);
}

static void stop_destroy(struct stop *stop)
{
    LIST_REMOVE(stop, link);
    json_decref(stop->ended);
    free(stop->name);
    free(stop);
}

static bool name_is_busy(const char *name)
{
    struct service *service;
    TAILQ_FOREACH(service, &services, link)
        if (service->process && streq(service->name, name))
            return true;
    return false;
}

static bool stop_is_done(const struct stop *stop)
{
    struct service *service;
    TAILQ_FOREACH(service, &services, link)
        if (service->process && service->serial <= stop->last_serial && belongs_to(service, stop->name))
            return false;
    return true;
}

/* Does all that was waiting for some tree to be gone. */
static void settle(void)
{
    for (struct stop *stop = LIST_FIRST(&stops), *next; stop; stop = next) {
        next = LIST_NEXT(stop, link);
        if (stop_is_done(stop)) {
            channel_reply(stop->channel, json_pack("{s:O*}", "ended", stop->ended));
            stop_destroy(stop);
        }
    }
    for (struct service *service = TAILQ_FIRST(&services), *next; service; service = next) {
        next = TAILQ_NEXT(service, link);
        if (service->retired && !service->process) {
            TAILQ_REMOVE(&services, service, link);
            service_destroy(service);
        } else if (service->launch_due && !name_is_busy(service->name)) {
            launch(service);
        }
    }
}

/* Leaves its processes to the caller. */
static void mark_stopped(struct service *service)
{
    if (service->starter)
        channel_fail(TAKE(service->starter),
                     FAILURE(ERR_UNAVAILABLE, "%s was stopped before it was ready", service->label));
    if (is_running(service))
        set_status(service, STOPPED, NULL);
    stop_checking(service);
    timer_stop(service->backoff);
    service->launch_due = false;
}

/* If the stream was lost, the start goes on, and its outcome is announced to the next keeper. */
static void on_start_abandoned(void *context, json_t *result, const struct error *err)
{
    struct service *service = context;
    service->starter = NULL;
    if (err->errnum == ECANCELED) {
        mark_stopped(service);
        end_tree(service);
    }
}

static int parse_service(struct service *service, const json_t *request, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    struct guest_service_start *given = &service->request;
    if (record_read(&guest_service_start_record, request, given, err) < 0)
        return -1;
    const char *name = service->name = given->name, *rule = given->restart;
    if (!*name || *name == '.' || strlen(name) > NAME_LENGTH_MAX || name[strspn(name, allowed)]) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%s\" cannot be the name of a service", name);
        return error_hint(err, "use up to %d letters, digits, dots, dashes and underscores", NAME_LENGTH_MAX);
    }
    if (!streq(rule, "never") && !streq(rule, "on-failure") && !streq(rule, "always"))
        return fail(err, ERR_INVALID_ARGUMENT, "restart must be never, on-failure or always, not \"%s\"",
                    rule);
    if (ready_validate(given, err) < 0 || program_parse(&service->program, request, PROGRAM_SERVICE, err) < 0)
        return -1;
    if (belongs_to(service, LOG_OF_COMMANDS))
        return fail(err, ERR_INVALID_ARGUMENT, "the name " LOG_OF_COMMANDS " is kept for detached commands");
    service->label = given->label ?: basename(service->program.argv[0]);
    given->timeout_ms = given->timeout_ms > 0 ? given->timeout_ms : DEFAULT_TIMEOUT_MS;
    return 0;
}

static int make_room(const char *name, struct error *err)
{
    size_t count = 0;
    struct service *service;
    TAILQ_FOREACH(service, &services, link) {
        count++;
        if (service->retired || !streq(service->name, name))
            continue;
        if (is_running(service))
            return fail(err, ERR_ALREADY_EXISTS, "the service %s is already running", name);
        service->retired = true;
        return 0;
    }
    if (count >= SERVICES_MAX)
        return fail(err, ERR_TOO_LARGE, "a sandbox can have at most %d services", SERVICES_MAX);
    return 0;
}

int service_start_request(struct channel *channel, json_t *request, struct error *err)
{
    struct service *service = NEW(struct service);
    if (parse_service(service, request, err) < 0 || make_room(service->name, err) < 0) {
        service_destroy(service);
        return -1;
    }
    service->serial = ++last_serial;
    service->launch_due = true;
    service->deadline = timer_new(on_deadline, service);
    service->backoff = timer_new(on_backoff, service);
    service->patience = timer_new(end_tree, service);
    TAILQ_INSERT_TAIL(&services, service, link);
    if (service->request.background) {
        channel_reply(channel, NULL);
    } else {
        service->starter = channel;
        channel_watch(channel, NULL, on_start_abandoned, service);
    }
    settle();
    return 0;
}

static void on_stop_abandoned(void *context, json_t *result, const struct error *err)
{
    stop_destroy(context);
}

int service_stop_request(struct channel *channel, json_t *request, struct error *err)
{
    AUTO_RECORD struct guest_service_stop wanted;
    if (record_read(&guest_service_stop_record, request, &wanted, err) < 0)
        return -1;
    json_t *ended = wanted.grace_ms < 0 ? NULL : json_array();
    struct service *service;
    TAILQ_FOREACH(service, &services, link) {
        if (!belongs_to(service, wanted.name))
            continue;
        if (service->process && ended)
            process_allow_grace(service->process, wanted.grace_ms, ended);
        bool was_running = is_running(service);
        mark_stopped(service);
        if (service->process && (was_running || wanted.wait_ms <= 0))
            timer_start(service->patience, wanted.wait_ms);
    }
    struct stop *stop = NEW(struct stop);
    *stop = (struct stop){
        .channel = channel, .name = xstrdup(wanted.name), .last_serial = last_serial, .ended = ended};
    LIST_INSERT_HEAD(&stops, stop, link);
    channel_watch(channel, NULL, on_stop_abandoned, stop);
    settle();
    return 0;
}

void services_set_keeper(struct mux *mux)
{
    keeper = mux;
}

json_t *services_report(void)
{
    json_t *all = json_object();
    struct service *service;
    TAILQ_FOREACH(service, &services, link)
        if (!service->retired)
            json_object_set_new(all, service->name, describe(service));
    return all;
}

void services_expect_shutdown(void)
{
    struct service *service;
    TAILQ_FOREACH(service, &services, link)
        mark_stopped(service);
}
