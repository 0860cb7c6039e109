/*
 * A service goes from stopped through starting to ready. A stop or a failure winds it down: the row
 * releases what it holds, and the guest ends its processes.
 */
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/service_engine.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    FIND_MS = 60000,
    STOP_MS = 15000,
    DEFAULT_GRACE_MS = 10000,
    SIGN_OF_LIFE_MS = 1000,
    ENDED_MAX = 100,
    TEXT_MAX = 1024,
};

const char *const service_state_names[] = {"stopped", "starting", "ready", "failed"};
struct service *const *service_table;

static int64_t grace_ms = DEFAULT_GRACE_MS;
static service_report_fn *all_stopped;
static void *all_stopped_context;

bool service_is_up(const struct service *service)
{
    return service->state == SERVICE_STARTING || service->state == SERVICE_READY;
}

void service_why_ended(const struct service *service, struct error *why)
{
    if (service->state == SERVICE_FAILED)
        fail(why, ERR_COMPUTER_FAILED, "%s", service->failure.message);
    else
        fail(why, ERR_UNAVAILABLE, "the %s was stopped", service->name);
}

bool service_recall(const struct service *service, struct saved_service *saved)
{
    const json_t *record = json_object_get(service->keeper->saved.services, service->name);
    record_read(&saved_service_record, record, saved, NULL);
    return record;
}

json_t *service_facts(const struct service *service)
{
    const struct service_data *own = &service->facts;
    json_t *facts = own->record ? record_write(own->record, own->value) : json_object();
    json_object_set_new(facts, "live", json_boolean(service->live));
    return facts;
}

void service_save(struct service *service)
{
    struct keeper *keeper = service->keeper;
    AUTO_JSON json_t *facts = service_facts(service);
    json_object_set_new(
        keeper->saved.services, service->name,
        RECORD_JSON(saved_service, .status = service_state_names[service->state],
                    .detail = service->state == SERVICE_FAILED ? service->failure.message : NULL,
                    .options = service->arguments, .facts = facts));
    keeper_save(keeper);
}

void services_add_variables(json_t *env)
{
    FOR_EACH_SERVICE(service) {
        AUTO_RECORD struct saved_service saved;
        service_recall(service, &saved);
        if (service->variables && (streq(saved.status, "starting") || streq(saved.status, "ready")))
            json_object_update_new(env, service->variables(service));
    }
}

void service_set_state(struct service *service, enum service_state state)
{
    service->state = state;
    service_save(service);
    control_enforce(service->keeper);
    if (service->variables)
        keeper_update_environment(service->keeper);
    waiters_resume(&service->waiters);
}

struct service_report *service_report_of(struct service *service)
{
    return &(service->stands_on ?: service)->report;
}

struct service *service_unsettled(struct service *service)
{
    FOR_EACH_SERVICE(other)
        if ((other->winding_down || other->base_probe) &&
            service_report_of(other) == service_report_of(service))
            return other;
    return NULL;
}

void service_begin_report(struct service *service)
{
    if (service_unsettled(service))
        return;
    json_decref(service_report_of(service)->ended);
    *service_report_of(service) = (struct service_report){0};
}

static void add_ended(struct service_report *report, const char *text)
{
    report->ended = report->ended ?: json_array();
    size_t count = json_array_size(report->ended);
    if (count <= ENDED_MAX)
        json_array_append_new(report->ended, count < ENDED_MAX ? json_textn(text, strnlen(text, TEXT_MAX))
                                                               : json_string("and more"));
}

static void add_all_ended(struct service_report *report, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        add_ended(report, json_string_value(json_array_get(texts, i)) ?: "");
}

static void add_failure(struct service_report *report, const struct error *err)
{
    if (!*report->failure.message)
        report->failure = *err;
    else if (*err->message)
        add_ended(report, err->message);
}

void service_note_ended(struct service *service, const char *text)
{
    log_line("the stop of the %s ended %s", service->name, text);
    add_ended(service_report_of(service), text);
}

void service_note_unsaved(struct service *service, const struct error *err)
{
    log_line("%s", err->message);
    add_failure(service_report_of(service), err);
}

static void check_all_stopped(void)
{
    FOR_EACH_SERVICE(service)
        if (service->winding_down)
            return;
    if (!all_stopped)
        return;
    struct service_report all = {0};
    FOR_EACH_SERVICE(service) {
        add_all_ended(&all, service->report.ended);
        add_failure(&all, &service->report.failure);
    }
    TAKE(all_stopped)(all_stopped_context, &all);
    json_decref(all.ended);
}

static void take_step(struct service *service, service_step *step, json_t *result, const struct error *cause)
{
    struct error err = cause ? *cause : (struct error){0};
    if (!step || step(service, result, &err) < 0)
        service_fail(service, &err);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct service *service = context;
    service->request = NULL;
    if (service->state == SERVICE_STARTING)
        take_step(service, err ? service->on_error : service->next, result, err);
}

int service_ask(struct service *service, json_t *request, int64_t milliseconds, service_step *next,
                service_step *on_error)
{
    AUTO_JSON json_t *own = request;
    service->next = next;
    service->on_error = on_error;
    if (service->state == SERVICE_STARTING)
        service->request = mux_call(service->keeper->guest.mux, TAKE(own), milliseconds, on_answer, service);
    return 0;
}

int service_ask_monitor(struct service *service, const char *op, json_t *members, service_step *next)
{
    AUTO_JSON json_t *own = members;
    service->next = next;
    service->on_error = NULL;
    if (service->state == SERVICE_STARTING)
        service->request = monitor_call(op, TAKE(own), on_answer, service);
    return 0;
}

int service_find(struct service *service, json_t *programs, service_step *next)
{
    return service_ask(service, json_pack("{ss so}", "op", "find", "programs", programs), FIND_MS, next,
                       NULL);
}

char *service_found(const json_t *answer, size_t index)
{
    return json_to_bytes(json_array_get(json_object_get(answer, "paths"), index));
}

static void release(void *context)
{
    struct service *service = context;
    channel_cancel(TAKE(service->request));
    timer_destroy(TAKE(service->prompt_release));
    if (service->unreleased && service->release)
        service->release(service);
    service->unreleased = false;
}

static void review_base(struct service *base);

void service_tidied(struct service *service, const struct error *err)
{
    if (err)
        log_line("%s", err->message);
    service->leftover = err ? *err : (struct error){0};
    service->winding_down = false;
    review_base(service->stands_on ?: service);
    waiters_resume(&service->waiters);
    check_all_stopped();
}

static void tidy_when_quiet(struct service *service)
{
    if (!service->processes_gone || service->companion_state)
        return;
    release(service);
    if (service->tidy)
        service->tidy(service);
    else
        service_tidied(service, NULL);
}

static void on_processes_gone(void *context, json_t *result, const struct error *err)
{
    struct service *service = context;
    add_all_ended(service_report_of(service), json_object_get(result, "ended"));
    service->overstayed = service->farewell_ends > 0 && loop_now() >= service->farewell_ends;
    service->processes_gone = true;
    tidy_when_quiet(service);
}

void service_left(struct service *service)
{
    service->companion_state = NULL;
    tidy_when_quiet(service);
}

static void end_base_probe(struct service *service)
{
    stream_abort(TAKE(service->base_probe));
    timer_destroy(TAKE(service->base_probe_deadline));
}

/* The processes get `wait_ms` before TERM. Those with no farewell then get the grace, before KILL. */
static void wind_down(struct service *service, enum service_state state, int64_t wait_ms)
{
    bool has_work = state == SERVICE_STOPPED && !service->farewell && service->start_operation;
    service->farewell_ends = wait_ms > 0 ? loop_now() + wait_ms : 0;
    service->winding_down = true;
    service->processes_gone = false;
    service->on_base = NULL;
    end_base_probe(service);
    if (service->companion_state)
        service->companion->leave(service);
    mux_call(service->keeper->guest.mux,
             GUEST_REQUEST(service_stop, .name = service->name, .wait_ms = wait_ms,
                           .grace_ms = has_work ? grace_ms : -1),
             (has_work ? grace_ms : wait_ms) + STOP_MS, on_processes_gone, service);
    service_set_state(service, state);
}

void service_begin_stop(struct service *service)
{
    bool gently = service->farewell && (service->state == SERVICE_READY || service->companion_state);
    wind_down(service, SERVICE_STOPPED, gently ? service->farewell(service, grace_ms) : 0);
}

/* One that outlived its keeper is not given up for the sake of its companion: `status` has the error. */
void service_joined(struct service *service, const struct error *err)
{
    if (err && !service->adopted)
        service_fail(service, err);
    else
        service_set_state(service, SERVICE_READY);
}

void service_ready(struct service *service)
{
    if (service->state != SERVICE_STARTING || service->companion_state)
        return;
    if (service->companion)
        service->companion->join(service);
    if (!service->companion_state)
        service_set_state(service, SERVICE_READY);
    if (!service->adopted) /* those that stand on an adopted one have yet to be restored */
        review_base(service);
}

int service_last_step(struct service *service, json_t *result, struct error *err)
{
    service_ready(service);
    return 0;
}

static void end_unasked(struct service *service, enum service_state state)
{
    service->prompt_release = timer_after(0, release, service);
    wind_down(service, state, 0);
}

void service_fail(struct service *service, const struct error *why)
{
    if (!service_is_up(service) || service->keeper->cut_off)
        return;
    log_line("the %s failed: %s", service->name, why->message);
    service->failure = *why;
    end_unasked(service, SERVICE_FAILED);
    FOR_EACH_SERVICE(user)
        if (user->stands_on == service && user->live)
            service_fail(user, why);
}

static void fill(struct service_data data, const json_t *json)
{
    if (!data.record)
        return;
    record_clear(data.value);
    record_read(data.record, json, data.value, NULL);
}

void service_set_arguments(struct service *service, json_t *arguments)
{
    json_decref(service->arguments);
    service->arguments = arguments;
    fill(service->options, arguments);
    fill((struct service_data){&screen_options_record, &service->screen}, arguments);
}

static void reset(struct service *service, json_t *arguments, const json_t *facts)
{
    service_set_arguments(service, arguments);
    fill(service->facts, facts);
    service->live = json_get_bool(facts, "live");
    service->adopted = service->overstayed = false;
}

void service_begin_start(struct service *service, json_t *arguments)
{
    reset(service, arguments, NULL);
    service_set_state(service, SERVICE_STARTING);
    service->unreleased = true;
    take_step(service, service->start, NULL, NULL);
}

/* Starts one that has no operations for those who wait for it, and stops it once the last user has gone. */
static void review_base(struct service *base)
{
    bool needed = base->start_operation;
    FOR_EACH_SERVICE(user) {
        if (user->stands_on != base)
            continue;
        needed |= user->live && (service_is_up(user) || user->winding_down);
        if (user->on_base && base->state == SERVICE_READY)
            take_step(user, TAKE(user->on_base), NULL, NULL);
        else if (user->on_base && !service_is_up(base) && !base->winding_down)
            service_begin_start(base, RECORD_JSON(screen_options, .size = user->screen.size));
    }
    if (!needed && service_is_up(base))
        service_begin_stop(base);
}

int service_await_base(struct service *service, service_step *next)
{
    if (service->state == SERVICE_STARTING)
        service->on_base = next;
    review_base(service->stands_on);
    return 0;
}

static void conclude(void *context)
{
    struct service *service = context;
    struct error why = service->failure;
    end_base_probe(service);
    if (service->quit && service->may_quit && service->may_quit(service))
        end_unasked(service, SERVICE_STOPPED);
    else
        service_fail(service, &why);
}

static void on_base_probe(void *context)
{
    const struct service *service = context;
    if (stream_peek(service->base_probe, NULL) > 0)
        conclude(context);
}

static bool has_process(const struct service *service, const char *process)
{
    const char *part = after_prefix(process, service->name);
    return part && (!*part || *part == '.');
}

/*
 * When a base dies its users follow at once, and the guest may report any of those deaths first. So before a
 * user's own is believed, the base gets a moment to show a sign of life, or to be reported dead.
 */
static void take_news(struct service *service, const struct guest_service *news)
{
    if (!service_is_up(service) || service->base_probe || streq(news->status, "ready"))
        return;
    fail(&service->failure, ERR_COMPUTER_FAILED, "%s", news->detail ?: "it ended");
    service->quit = streq(news->status, "stopped");
    if (!service->live || !service->stands_on || !service->stands_on->dial) {
        conclude(service);
        return;
    }
    service->base_probe = service->stands_on->dial(service->keeper->guest.mux);
    stream_watch(service->base_probe, on_base_probe, service);
    service->base_probe_deadline = timer_after(SIGN_OF_LIFE_MS, conclude, service);
}

void services_process_changed(const struct guest_service *news)
{
    FOR_EACH_SERVICE(service)
        if (service->process_changed)
            service->process_changed(news);
        else if (has_process(service, news->name ?: "") && !news->restarting)
            take_news(service, news);
}

static void adopt(struct service *service, const json_t *processes)
{
    /* The record stays "ready" meanwhile, in case this keeper dies too. */
    service->state = SERVICE_STARTING;
    service->adopted = true;
    if (service->live && service->stands_on && !service_is_up(service->stands_on))
        service_fail(service, &service->stands_on->failure);
    const char *name;
    json_t *process;
    json_object_foreach((json_t *)processes, name, process) {
        RECORD_FROM(guest_service, news, process);
        if (has_process(service, name) && !streq(news.status, "starting"))
            take_news(service, &news);
    }
    service->unreleased = service_is_up(service) && !service->base_probe;
    if (service->unreleased)
        take_step(service, service->adopt, NULL, NULL);
}

void service_restore_all(const json_t *processes)
{
    FOR_EACH_SERVICE(service) {
        AUTO_RECORD struct saved_service saved;
        if (!service_recall(service, &saved))
            continue;
        reset(service, json_deep_copy(saved.options) ?: json_object(), saved.facts);
        if (streq(saved.status, "ready")) {
            adopt(service, processes);
        } else if (streq(saved.status, "failed") || streq(saved.status, "starting")) {
            fail(&service->failure, ERR_COMPUTER_FAILED, "%s",
                 saved.detail ?: "the keeper died while starting it");
            wind_down(service, SERVICE_FAILED, 0);
        } else {
            wind_down(service, SERVICE_STOPPED, 0);
        }
    }
    FOR_EACH_SERVICE(service)
        review_base(service);
}

void services_stop(int64_t grace, service_report_fn *fn, void *context)
{
    FOR_EACH_SERVICE(service)
        if (service->stopping)
            service->stopping();
    grace_ms = grace;
    FOR_EACH_SERVICE(service)
        service_begin_report(service);
    FOR_EACH_SERVICE(service)
        if (service_is_up(service) && service->start_operation)
            service_begin_stop(service);
    FOR_EACH_SERVICE(service)
        review_base(service);
    all_stopped = fn;
    all_stopped_context = context;
    check_all_stopped();
}
