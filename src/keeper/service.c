/*
 * A service goes from stopped through starting to ready. A stop or a failure winds it down: the kind
 * releases its state and the guest ends its processes. Calls that need it to settle first wait, and are
 * then run again from the top.
 */
#include "keeper/service.h"

#include "api/config.h"
#include "api/operations.h"
#include "base/log.h"
#include "base/text.h"
#include "keeper/browser.h"
#include "keeper/control.h"
#include "keeper/desktop.h"
#include "keeper/display.h"
#include "keeper/ide.h"
#include "keeper/inquest.h"
#include "keeper/recorder.h"
#include "keeper/waiters.h"

enum {
    STOP_MS = 15000
};

/* In the order of restoring: each comes after those that it may stand on. */
static const struct service_kind *const kinds[] = {&display_service, &desktop_service, &browser_service,
                                                   &ide_service};

static const char *const status_names[] = {"stopped", "starting", "ready", "failed"};

struct slot {
    struct service service;
    bool known;        /* started at least once */
    bool winding_down; /* until its processes are gone, and the kind has tidied up */
    bool untidy;
    bool adopted;        /* from an earlier keeper */
    bool processes_gone; /* of the wind-down that is under way */
    struct recorder *recorder;
    struct error leftover; /* why it is untidy */
    struct timer *prompt_release;
    struct error failure;
    struct waiters waiters;
    void (*on_display)(struct service *service); /* while it waits for the display */
    struct inquest *inquest;                     /* into the end of its program, which `failure` describes */
    bool quit;                                   /* that program exited with 0 */
};

static struct slot slots[COUNT(kinds)];
static struct slot *const display = &slots[0];
static loop_fn *all_stopped;
static void *all_stopped_context;

static struct slot *find_slot(const char *name)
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
    struct slot *slot = find_slot(name);
    return slot ? &slot->service : NULL;
}

bool service_is_up(const struct service *service)
{
    return service->status == SERVICE_STARTING || service->status == SERVICE_READY;
}

static bool is_up(const struct slot *slot)
{
    return service_is_up(&slot->service);
}

bool service_is_live(const struct service *service)
{
    return json_get_bool(service->facts, "live");
}

static void review_display(void);

static void set_status(struct slot *slot, enum service_status status)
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

static void check_all_stopped(void)
{
    FOR_EACH(slot, slots)
        if (slot->winding_down)
            return;
    if (all_stopped)
        TAKE(all_stopped)(all_stopped_context);
}

static void release(void *context)
{
    struct slot *slot = context;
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
    slot->processes_gone = true;
    tidy_when_quiet(slot);
}

static void on_recording_finished(void *context)
{
    struct slot *slot = context;
    slot->recorder = NULL;
    tidy_when_quiet(slot);
}

static void wind_down(struct slot *slot, enum service_status status, int wait_ms)
{
    struct service *service = &slot->service;
    slot->winding_down = true;
    slot->processes_gone = false;
    slot->on_display = NULL;
    inquest_cancel(TAKE(slot->inquest));
    if (slot->recorder)
        recorder_finish(slot->recorder, on_recording_finished);
    mux_call(
        service->keeper->guest.mux,
        json_pack("{s:s, s:s, s:i}", "op", "service_stop", "name", service->kind->name, "wait_ms", wait_ms),
        wait_ms + STOP_MS, on_processes_gone, slot);
    set_status(slot, status);
}

static void begin_stop(struct slot *slot)
{
    const struct service_kind *kind = slot->service.kind;
    bool gently = kind->farewell && (slot->service.status == SERVICE_READY || slot->recorder);
    wind_down(slot, SERVICE_STOPPED, gently ? kind->farewell_ms : 0);
    if (gently)
        kind->farewell(&slot->service);
}

void service_halt(struct service *service)
{
    if (service_is_up(service))
        begin_stop((struct slot *)service);
}

/* A service that outlived its keeper is not given up for the sake of its video: `status` has the error. */
static void on_recording_begun(void *context, const struct error *err)
{
    struct slot *slot = context;
    if (err && !slot->adopted)
        service_fail(&slot->service, err);
    else
        set_status(slot, SERVICE_READY);
}

void service_ready(struct service *service)
{
    struct slot *slot = (struct slot *)service;
    if (service->status != SERVICE_STARTING || slot->recorder)
        return;
    if (json_get_bool(service->options, "record_video"))
        slot->recorder = recorder_start(service, on_recording_begun, slot);
    else
        set_status(slot, SERVICE_READY);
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
    if (!is_up(slot))
        return;
    log_line("the %s failed: %s", service->kind->name, why->message);
    slot->failure = *why;
    end_unasked(slot, SERVICE_FAILED);
    FOR_EACH(user, slots)
        if (slot == display && service_is_live(&user->service))
            service_fail(&user->service, why);
}

static int refuse(const struct slot *slot, const struct keeper *keeper, struct error *err)
{
    const char *kind = slot->service.kind->name, *sandbox = keeper->guest.site.name;
    if (slot->service.status == SERVICE_FAILED)
        fail(err, ERR_COMPUTER_FAILED, "%s", slot->failure.message);
    else if (keeper_refusal(keeper, err))
        return -1;
    else
        fail(err, ERR_UNAVAILABLE, "no %s is running in sandbox \"%s\"", kind, sandbox);
    return error_hint(err, "hutch %s start --session-id %s%s", kind, sandbox,
                      json_get_bool(slot->service.options, "live") ? " --live" : "");
}

struct ready_call {
    struct slot *slot;
    service_ready_fn *fn;
};

/* There are few pairs of a service and a function, so each is kept for good and waiters own nothing. */
static struct ready_call *ready_call(struct slot *slot, service_ready_fn *fn)
{
    static struct ready_call calls[64];
    FOR_EACH(call, calls) {
        if (!call->fn)
            *call = (struct ready_call){slot, fn};
        if (call->slot == slot && call->fn == fn)
            return call;
    }
    abort();
}

static void resume_ready_call(void *context, struct channel *client, json_t *arguments)
{
    struct ready_call *call = context;
    service_when_ready(call->slot->service.keeper, call->slot->service.kind->name, client, arguments,
                       call->fn);
}

void service_when_ready(struct keeper *keeper, const char *name, struct channel *client, json_t *arguments,
                        service_ready_fn *fn)
{
    struct slot *slot = find_slot(name);
    struct error err;
    if (slot->service.status == SERVICE_READY) {
        fn(&slot->service, client, arguments);
    } else if (slot->service.status == SERVICE_STARTING) {
        waiters_add(&slot->waiters, client, arguments, resume_ready_call, ready_call(slot, fn));
    } else {
        refuse(slot, keeper, &err);
        channel_fail(client, &err);
    }
}

static const struct param *start_params(const struct slot *slot)
{
    AUTO_FREE char *name = xasprintf("%s_start", slot->service.kind->name);
    return operation_find(name)->params;
}

static int check_same_options(const struct slot *slot, const json_t *arguments, struct error *err)
{
    const struct service *service = &slot->service;
    for (const struct param *param = start_params(slot); param->name; param++) {
        json_t *wanted = json_object_get(arguments, param->name),
               *have = json_object_get(service->options, param->name);
        /* A kind notes in its facts what it chose for an option that was left open. */
        if (!wanted || (param->flags & PARAM_HIDDEN) || streq(param->name, "name") ||
            json_equal(wanted, have ?: json_object_get(service->facts, param->name)))
            continue;
        AUTO_FREE char *label = param_label(param);
        AUTO_FREE char *old = json_dumps(have, JSON_ENCODE_ANY);
        AUTO_FREE char *new = json_dumps(wanted, JSON_ENCODE_ANY);
        const char *sandbox = service->keeper->guest.site.name;
        fail(err, ERR_ALREADY_EXISTS, "the %s in sandbox \"%s\" runs with another %s: it has %s, not %s",
             service->kind->name, sandbox, label, old ?: "none", new);
        return error_hint(err, "leave %s out, or first run: hutch %s stop %s", label, service->kind->name,
                          sandbox);
    }
    return 0;
}

/* Once another service has run in a sandbox, stopping the first one no longer removes it. */
static int note_other_use(struct keeper *keeper, const char *name, struct error *err)
{
    const struct site *site = &keeper->guest.site;
    if (streq(json_get_string(site->config, "made_for", name), name))
        return 0;
    json_object_del(site->config, "made_for");
    return json_write_file(site->dir_fd, CONFIG_FILE, site->config, true, err);
}

static void answer_start(void *context, struct channel *client, json_t *arguments)
{
    struct slot *slot = context;
    struct error err = slot->failure;
    if (slot->service.status == SERVICE_STARTING) {
        waiters_add(&slot->waiters, client, arguments, answer_start, slot);
    } else if (slot->service.status == SERVICE_READY) {
        channel_reply(client, keeper_describe(slot->service.keeper));
    } else {
        if (slot->service.status != SERVICE_FAILED)
            refuse(slot, slot->service.keeper, &err);
        channel_fail(client, &err);
    }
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

static void begin_start(struct slot *slot, struct keeper *keeper, json_t *options)
{
    reset(slot, keeper, options, json_object());
    set_status(slot, SERVICE_STARTING);
    slot->service.kind->start(&slot->service);
}

/* Starts the display for those who wait for it, and stops it once the last of its users has gone. */
static void review_display(void)
{
    bool needed = false;
    FOR_EACH(slot, slots) {
        struct service *user = &slot->service;
        needed |= service_is_live(user) && (is_up(slot) || slot->winding_down);
        if (slot->on_display && display->service.status == SERVICE_READY)
            TAKE(slot->on_display)(user);
        else if (slot->on_display && !is_up(display) && !display->winding_down)
            begin_start(display, user->keeper,
                        json_pack("{sO}", "size", json_object_get(user->options, "size")));
    }
    if (!needed && is_up(display))
        begin_stop(display);
}

void service_await_display(struct service *service, void (*fn)(struct service *service))
{
    if (service->status == SERVICE_STARTING)
        ((struct slot *)service)->on_display = fn;
    review_display();
}

static bool has_screen(const struct slot *slot)
{
    return slot->service.kind != &ide_service;
}

/* What a start or a stop of `slot` must wait for. The screen has one owner, so its services go in turn. */
static struct slot *unsettled(const struct slot *slot)
{
    FOR_EACH(other, slots)
        if ((other->winding_down || other->inquest) &&
            (other == slot || (has_screen(slot) && has_screen(other))))
            return other;
    return NULL;
}

static void resume_start(void *context, struct channel *client, json_t *arguments)
{
    struct service *service = context;
    service_start(service->keeper, service->kind->name, client, arguments);
}

void service_start(struct keeper *keeper, const char *name, struct channel *client, json_t *arguments)
{
    struct slot *slot = find_slot(name);
    struct error err;
    slot->service.keeper = keeper;
    if (unsettled(slot)) {
        waiters_add(&unsettled(slot)->waiters, client, arguments, resume_start, slot);
        return;
    }
    const struct service_kind *kind = slot->service.kind;
    if (keeper_refusal(keeper, &err) || (kind->check && kind->check(arguments, &err) < 0) ||
        (kind->settle && kind->settle(keeper, arguments, &err) < 0) ||
        (is_up(slot) ? check_same_options(slot, arguments, &err)
                     : note_other_use(keeper, json_get_bool(arguments, "for_desktop") ? "desktop" : name,
                                      &err)) < 0) {
        channel_fail(client, &err);
        return;
    }
    if (!is_up(slot))
        begin_start(slot, keeper, params_select(start_params(slot), arguments, true));
    answer_start(slot, client, arguments);
}

static void answer_stop(void *context, struct channel *client, json_t *arguments)
{
    struct slot *slot = context;
    if (unsettled(slot))
        waiters_add(&unsettled(slot)->waiters, client, arguments, answer_stop, slot);
    else
        channel_answer(client, NULL, slot->untidy ? &slot->leftover : NULL);
}

void service_stop(const char *name, struct channel *client)
{
    struct slot *slot = find_slot(name);
    if (is_up(slot) || (slot->untidy && !slot->winding_down))
        begin_stop(slot);
    else if (slot->service.status == SERVICE_FAILED)
        set_status(slot, SERVICE_STOPPED);
    answer_stop(slot, client, NULL);
}

static struct slot *slot_of_process(const char *process)
{
    AUTO_FREE char *name = xstrndup(process, strcspn(process, "."));
    return find_slot(name);
}

static void conclude(void *context)
{
    struct slot *slot = context;
    struct service *service = &slot->service;
    struct error why = slot->failure;
    slot->inquest = NULL;
    if (slot->quit && service->kind->may_quit && service->kind->may_quit(service))
        end_unasked(slot, SERVICE_STOPPED);
    else
        service_fail(service, &why);
}

void services_process_changed(const char *process, const char *status, const char *detail)
{
    struct slot *slot = slot_of_process(process);
    if (!slot || !is_up(slot) || slot->inquest || streq(status, "ready"))
        return;
    fail(&slot->failure, ERR_COMPUTER_FAILED, "%s", detail);
    slot->quit = streq(status, "stopped");
    if (service_is_live(&slot->service))
        slot->inquest = inquest_start(slot->service.keeper->guest.mux, conclude, slot);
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
        if (service_is_live(service) && !is_up(display))
            service_fail(service, &display->failure);
        const char *name;
        json_t *process;
        json_object_foreach((json_t *)processes, name, process)
            if (slot_of_process(name) == slot && !streq(json_get_string(process, "status", ""), "starting"))
                services_process_changed(name, json_get_string(process, "status", ""),
                                         json_get_string(process, "detail", "it ended"));
        if (is_up(slot) && !slot->inquest)
            service->kind->adopt(service);
    }
}

void services_restore(struct keeper *keeper, const json_t *processes)
{
    FOR_EACH(kind, kinds) {
        AUTO_JSON json_t *record =
            json_incref(json_object_get(json_object_get(keeper->runtime, "services"), (*kind)->name));
        if (record)
            restore(find_slot((*kind)->name), keeper, record, processes);
    }
    review_display();
}

void services_stop_all(loop_fn *fn, void *context)
{
    FOR_EACH(slot, slots)
        if (is_up(slot) && slot != display)
            begin_stop(slot);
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
