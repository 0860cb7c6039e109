/*
 * A service goes from stopped through starting to ready. A stop or a failure winds it down: the kind
 * releases its state and the guest ends its processes.
 */
#include "confined/keeper/services/service.h"

#include "confined/keeper/services/browser.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/desktop.h"
#include "confined/keeper/services/display.h"
#include "confined/keeper/services/display_death.h"
#include "confined/keeper/services/ide.h"
#include "confined/keeper/services/recorder.h"
#include "confined/keeper/services/service_slot.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    STOP_MS = 15000,
    DEFAULT_GRACE_MS = 10000,
};

/* In the order of restoring: each comes after those that it may stand on. */
static const struct service_kind *const kinds[] = {&display_service, &desktop_service, &browser_service,
                                                   &ide_service};

static const char *const status_names[] = {"stopped", "starting", "ready", "failed"};

static struct slot slots[COUNT(kinds)];
static struct slot *const display = &slots[0];
static struct service_report screen_report, other_report;
static int64_t grace_ms = DEFAULT_GRACE_MS;
static services_stopped_fn *all_stopped;
static void *all_stopped_context;

struct slot *slot_find(const char *name)
{
    FOR_EACH(slot, slots) {
        slot->service.kind = kinds[slot - slots];
        if (streq(slot->service.kind->name, name))
            return slot;
    }
    return NULL;
}

struct service *service_find(const char *name)
{
    struct slot *slot = slot_find(name);
    return slot ? &slot->service : NULL;
}

bool service_is_up(const struct service *service)
{
    return service->status == SERVICE_STARTING || service->status == SERVICE_READY;
}

bool slot_is_up(const struct slot *slot)
{
    return service_is_up(&slot->service);
}

bool service_is_live(const struct service *service)
{
    return json_get_bool(service->facts, "live");
}

void service_why_ended(const struct service *service, struct error *why)
{
    if (service->detail)
        fail(why, ERR_COMPUTER_FAILED, "%s", service->detail);
    else
        fail(why, ERR_UNAVAILABLE, "the %s was stopped", service->kind->name);
}

static void review_display(void);

void slot_set_status(struct slot *slot, enum service_status status)
{
    struct service *service = &slot->service;
    service->status = status;
    service->detail = status == SERVICE_FAILED ? slot->failure.message : NULL;
    json_object_set_new(json_object_get(service->keeper->runtime, "services"), service->kind->name,
                        json_pack("{s:s, s:o*, s:O, s:O}", "status", status_names[status], "detail",
                                  service->detail ? json_text(service->detail) : NULL, "options",
                                  service->options, "facts", service->facts));
    keeper_save(service->keeper);
    control_enforce(service->keeper);
    if (service->kind->variables)
        keeper_update_environment(service->keeper);
    waiters_resume(&slot->waiters);
}

static bool has_screen(const struct slot *slot)
{
    return slot->service.kind != &ide_service;
}

struct service_report *slot_report(const struct slot *slot)
{
    return has_screen(slot) ? &screen_report : &other_report;
}

void slot_begin_report(const struct slot *slot)
{
    if (!slot_unsettled(slot))
        service_report_clear(slot_report(slot));
}

void service_note_ended(struct service *service, const char *text)
{
    log_line("the stop of the %s ended %s", service->kind->name, text);
    service_report_add_ended(slot_report((struct slot *)service), text);
}

void service_note_unsaved(struct service *service, const struct error *err)
{
    log_line("%s", err->message);
    service_report_add_failure(slot_report((struct slot *)service), err);
}

static void check_all_stopped(void)
{
    FOR_EACH(slot, slots)
        if (slot->winding_down)
            return;
    if (!all_stopped)
        return;
    service_report_merge(&screen_report, &other_report);
    AUTO_JSON json_t *report = service_report_to_json(&screen_report);
    TAKE(all_stopped)(all_stopped_context, report);
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct slot *slot = context;
    slot->request = NULL;
    if (slot->service.status == SERVICE_STARTING)
        slot->answered(&slot->service, result, err);
}

struct channel *service_ask(struct service *service, json_t *request, int64_t milliseconds,
                            service_answer_fn *fn)
{
    struct slot *slot = (struct slot *)service;
    if (service->status != SERVICE_STARTING) {
        json_decref(request);
        return NULL;
    }
    slot->answered = fn;
    slot->request = mux_call(service->keeper->guest.mux, request, milliseconds, on_answer, slot);
    return slot->request;
}

static void release(void *context)
{
    struct slot *slot = context;
    channel_cancel(TAKE(slot->request));
    timer_destroy(TAKE(slot->prompt_release));
    if (slot->service.state)
        slot->service.kind->release(&slot->service);
    slot->service.state = NULL;
}

void service_tidied(struct service *service, const struct error *err)
{
    struct slot *slot = (struct slot *)service;
    if (err) {
        log_line("%s", err->message);
        slot->leftover = *err;
    }
    slot->untidy = err != NULL;
    slot->winding_down = false;
    review_display();
    waiters_resume(&slot->waiters);
    check_all_stopped();
}

static void tidy_when_quiet(struct slot *slot)
{
    if (!slot->processes_gone || slot->recorder)
        return;
    release(slot);
    if (slot->service.kind->tidy)
        slot->service.kind->tidy(&slot->service);
    else
        service_tidied(&slot->service, NULL);
}

static void on_processes_gone(void *context, json_t *result, const struct error *err)
{
    struct slot *slot = context;
    const json_t *killed = json_object_get(result, "ended");
    for (size_t i = 0; i < json_array_size(killed); i++)
        service_report_add_ended(slot_report(slot), json_string_value(json_array_get(killed, i)) ?: "");
    slot->service.overstayed = slot->farewell_ends > 0 && loop_now() >= slot->farewell_ends;
    slot->processes_gone = true;
    tidy_when_quiet(slot);
}

static void on_recording_finished(void *context)
{
    struct slot *slot = context;
    slot->recorder = NULL;
    tidy_when_quiet(slot);
}

/* The processes get `wait_ms` before TERM. Those of a service with no farewell then get the grace, before
 * KILL. */
static void wind_down(struct slot *slot, enum service_status status, int64_t wait_ms)
{
    struct service *service = &slot->service;
    bool has_work = status == SERVICE_STOPPED && !service->kind->farewell && slot != display;
    json_t *request =
        json_pack("{ss ss sI so*}", "op", "service_stop", "name", service->kind->name, "wait_ms",
                  (json_int_t)wait_ms, "grace_ms", has_work ? json_integer(grace_ms) : NULL);
    slot->farewell_ends = wait_ms > 0 ? loop_now() + wait_ms : 0;
    slot->winding_down = true;
    slot->processes_gone = false;
    slot->on_display = NULL;
    display_death_cancel(TAKE(slot->display_death));
    if (slot->recorder)
        recorder_finish(slot->recorder, on_recording_finished);
    mux_call(service->keeper->guest.mux, request, (has_work ? grace_ms : wait_ms) + STOP_MS,
             on_processes_gone, slot);
    slot_set_status(slot, status);
}

void slot_begin_stop(struct slot *slot)
{
    const struct service_kind *kind = slot->service.kind;
    bool gently = kind->farewell && (slot->service.status == SERVICE_READY || slot->recorder);
    wind_down(slot, SERVICE_STOPPED, gently ? kind->farewell(&slot->service, grace_ms) : 0);
}

void service_halt(struct service *service)
{
    if (service_is_up(service))
        slot_begin_stop((struct slot *)service);
}

/* A service that outlived its keeper is not given up for the sake of its video: `status` has the error. */
static void on_recording_begun(void *context, const struct error *err)
{
    struct slot *slot = context;
    if (err && !slot->adopted)
        service_fail(&slot->service, err);
    else
        slot_set_status(slot, SERVICE_READY);
}

void service_ready(struct service *service)
{
    struct slot *slot = (struct slot *)service;
    if (service->status != SERVICE_STARTING || slot->recorder)
        return;
    if (json_get_bool(service->options, "record_video"))
        slot->recorder = recorder_start(service, on_recording_begun, slot);
    else
        slot_set_status(slot, SERVICE_READY);
    if (slot == display && !slot->adopted) /* the users of an adopted one have yet to be restored */
        review_display();
}

static void end_unasked(struct slot *slot, enum service_status status)
{
    slot->prompt_release = timer_new(release, slot);
    timer_start(slot->prompt_release, 0);
    wind_down(slot, status, 0);
}

void service_fail(struct service *service, const struct error *why)
{
    struct slot *slot = (struct slot *)service;
    if (!slot_is_up(slot) || service->keeper->cut_off)
        return;
    log_line("the %s failed: %s", service->kind->name, why->message);
    slot->failure = *why;
    end_unasked(slot, SERVICE_FAILED);
    FOR_EACH(user, slots)
        if (slot == display && service_is_live(&user->service))
            service_fail(&user->service, why);
}

static void reset(struct slot *slot, struct keeper *keeper, json_t *options, json_t *facts)
{
    json_decref(slot->service.options);
    json_decref(slot->service.facts);
    slot->known = true;
    slot->adopted = false;
    slot->service =
        (struct service){.keeper = keeper, .kind = slot->service.kind, .options = options, .facts = facts};
}

void slot_begin_start(struct slot *slot, struct keeper *keeper, json_t *options)
{
    reset(slot, keeper, options, json_object());
    slot_set_status(slot, SERVICE_STARTING);
    slot->service.kind->start(&slot->service);
}

/* Starts the display for those who wait for it, and stops it once the last of its users has gone. */
static void review_display(void)
{
    bool needed = false;
    FOR_EACH(slot, slots) {
        struct service *user = &slot->service;
        needed |= service_is_live(user) && (slot_is_up(slot) || slot->winding_down);
        if (slot->on_display && display->service.status == SERVICE_READY)
            TAKE(slot->on_display)(user);
        else if (slot->on_display && !slot_is_up(display) && !display->winding_down)
            slot_begin_start(display, user->keeper,
                             json_pack("{sO}", "size", json_object_get(user->options, "size")));
    }
    if (!needed && slot_is_up(display))
        slot_begin_stop(display);
}

void service_await_display(struct service *service, void (*fn)(struct service *service))
{
    if (service->status == SERVICE_STARTING)
        ((struct slot *)service)->on_display = fn;
    review_display();
}

struct slot *slot_unsettled(const struct slot *slot)
{
    FOR_EACH(other, slots)
        if ((other->winding_down || other->display_death) &&
            (other == slot || (has_screen(slot) && has_screen(other))))
            return other;
    return NULL;
}

static struct slot *slot_of_process(const char *process)
{
    AUTO_FREE char *name = xstrndup(process, strcspn(process, "."));
    return slot_find(name);
}

static void conclude(void *context)
{
    struct slot *slot = context;
    struct service *service = &slot->service;
    struct error why = slot->failure;
    slot->display_death = NULL;
    if (slot->quit && service->kind->may_quit && service->kind->may_quit(service))
        end_unasked(slot, SERVICE_STOPPED);
    else
        service_fail(service, &why);
}

void services_process_changed(const char *process, const char *status, const char *detail)
{
    struct slot *slot = slot_of_process(process);
    if (!slot || !slot_is_up(slot) || slot->display_death || streq(status, "ready"))
        return;
    fail(&slot->failure, ERR_COMPUTER_FAILED, "%s", detail);
    slot->quit = streq(status, "stopped");
    if (service_is_live(&slot->service))
        slot->display_death = display_death_start(slot->service.keeper->guest.mux, conclude, slot);
    else
        conclude(slot);
}

static void restore(struct slot *slot, struct keeper *keeper, json_t *record, const json_t *processes)
{
    struct service *service = &slot->service;
    const char *status = json_get_string(record, "status", "");
    reset(slot, keeper, json_deep_copy(json_object_get(record, "options")) ?: json_object(),
          json_deep_copy(json_object_get(record, "facts")) ?: json_object());
    if (streq(status, "failed") || streq(status, "starting")) {
        fail(&slot->failure, ERR_COMPUTER_FAILED, "%s",
             json_get_string(record, "detail", "the keeper died while starting it"));
        wind_down(slot, SERVICE_FAILED, 0);
    } else if (!streq(status, "ready")) {
        wind_down(slot, SERVICE_STOPPED, 0);
    } else {
        /* The record stays "ready" meanwhile, in case this keeper dies too. */
        service->status = SERVICE_STARTING;
        slot->adopted = true;
        if (service_is_live(service) && !slot_is_up(display))
            service_fail(service, &display->failure);
        const char *name;
        json_t *process;
        json_object_foreach((json_t *)processes, name, process)
            if (slot_of_process(name) == slot && !streq(json_get_string(process, "status", ""), "starting"))
                services_process_changed(name, json_get_string(process, "status", ""),
                                         json_get_string(process, "detail", "it ended"));
        if (slot_is_up(slot) && !slot->display_death)
            service->kind->adopt(service);
    }
}

void services_restore(struct keeper *keeper, const json_t *processes)
{
    FOR_EACH(kind, kinds) {
        AUTO_JSON json_t *record =
            json_incref(json_object_get(json_object_get(keeper->runtime, "services"), (*kind)->name));
        if (record)
            restore(slot_find((*kind)->name), keeper, record, processes);
    }
    review_display();
}

void services_stop(int64_t grace, services_stopped_fn *fn, void *context)
{
    grace_ms = grace;
    FOR_EACH(kind, kinds)
        slot_begin_report(slot_find((*kind)->name));
    FOR_EACH(slot, slots)
        if (slot_is_up(slot) && slot != display)
            slot_begin_stop(slot);
    review_display();
    all_stopped = fn;
    all_stopped_context = context;
    check_all_stopped();
}

void services_add_variables(const struct keeper *keeper, json_t *env)
{
    FOR_EACH(kind, kinds) {
        const json_t *record = json_object_get(json_object_get(keeper->runtime, "services"), (*kind)->name);
        const char *status = json_get_string(record, "status", "");
        bool up = streq(status, "starting") || streq(status, "ready");
        for (const char *const *pair = (*kind)->variables; up && pair && *pair; pair += 2)
            json_object_set_new(env, pair[0], json_string(pair[1]));
    }
}

json_t *services_describe(void)
{
    json_t *all = json_object();
    FOR_EACH(slot, slots) {
        struct service *service = &slot->service;
        if (!slot->known || slot == display)
            continue;
        json_t *entry = json_pack("{s:s, s:o*}", "status", status_names[service->status], "detail",
                                  service->detail ? json_text(service->detail) : NULL);
        if (service->status == SERVICE_READY)
            service->kind->describe(service, entry);
        if (service->status == SERVICE_READY && service_is_live(service))
            display_describe(service->keeper, entry);
        if (service->status == SERVICE_READY && slot->recorder)
            recorder_describe(slot->recorder, entry);
        json_object_set_new(all, service->kind->name, entry);
    }
    return all;
}

json_t *services_describe_recorded(const struct keeper *keeper)
{
    json_t *all = json_object();
    FOR_EACH(kind, kinds) {
        const json_t *record = json_object_get(json_object_get(keeper->runtime, "services"), (*kind)->name);
        if (record && *kind != &display_service)
            json_object_set_new(all, (*kind)->name,
                                json_pack("{s:s, s:O*}", "status",
                                          json_get_string(record, "status", "stopped"), "detail",
                                          json_object_get(record, "detail")));
    }
    return all;
}
