/* Clients' calls on services. One that needs a service to settle first waits, and is then run from the top.
 */
#include "confined/keeper/services/service_slot.h"
#include "host/sandbox/config.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <stdio.h>

static const struct param *start_params(const struct slot *slot)
{
    AUTO_FREE char *name = xasprintf("%s_start", slot->service.kind->name);
    return operation_find(name)->params;
}

int service_hint_to_start(const struct service *service, const struct keeper *keeper, struct error *err)
{
    AUTO_BUF struct buf flags = {0};
    for (const struct param *param = start_params((const struct slot *)service); param->name; param++) {
        const json_t *value = json_object_get(service->options, param->name);
        AUTO_FREE char *label = param_label(param);
        if (json_is_true(value) && !(param->flags & PARAM_HIDDEN))
            buf_printf(&flags, " %s", label);
        else if (json_is_string(value) && streq(param->name, "profile_id"))
            buf_printf(&flags, " %s %s", label, json_string_value(value));
    }
    return error_hint(err, "hutch %s start --session-id %s%s", service->kind->name, keeper->guest.site.name,
                      buf_text(&flags));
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
    return service_hint_to_start(&slot->service, keeper, err);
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
    struct slot *slot = slot_find(name);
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

static bool has_option(const struct service *service, const struct param *param, const json_t *wanted)
{
    /* A kind notes in its facts what it chose for an option that was left open. */
    const json_t *have =
        json_object_get(service->options, param->name) ?: json_object_get(service->facts, param->name);
    return json_equal(wanted, have ?: json_false());
}

static int check_same_options(const struct slot *slot, const json_t *arguments, struct error *err)
{
    const struct service *service = &slot->service;
    for (const struct param *param = start_params(slot); param->name; param++) {
        json_t *wanted = json_object_get(arguments, param->name);
        bool is_program = streq(param->name, "program"); /* the one hidden option that the caller chooses */
        if (!wanted || ((param->flags & PARAM_HIDDEN) && !is_program) || streq(param->name, "name") ||
            has_option(service, param, wanted))
            continue;
        const char *sandbox = service->keeper->guest.site.name, *kind = service->kind->name;
        AUTO_FREE char *label = is_program
                                    ? xstrdup(streq(kind, "ide") ? "HUTCH_CODE_SERVER" : "HUTCH_CHROMIUM")
                                    : param_label(param);
        AUTO_FREE char *old = json_dumps(json_object_get(service->options, param->name), JSON_ENCODE_ANY);
        AUTO_FREE char *new = json_dumps(wanted, JSON_ENCODE_ANY);
        fail(err, ERR_ALREADY_EXISTS, "the %s in sandbox \"%s\" runs with another %s: it has %s, not %s",
             kind, sandbox, label, old ?: "none", new);
        if (streq(param->name, "url"))
            return error_hint(err, "load it with: hutch call %s browser_navigate '{\"url\": \"URL\"}'",
                              sandbox);
        return error_hint(err, "leave %s out, choose another --session-id, or first run: hutch %s stop %s",
                          label, kind, sandbox);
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

static void resume_start(void *context, struct channel *client, json_t *arguments)
{
    struct service *service = context;
    service_start(service->keeper, service->kind->name, client, arguments);
}

void service_start(struct keeper *keeper, const char *name, struct channel *client, json_t *arguments)
{
    struct slot *slot = slot_find(name);
    struct error err;
    slot->service.keeper = keeper;
    if (slot_unsettled(slot)) {
        waiters_add(&slot_unsettled(slot)->waiters, client, arguments, resume_start, slot);
        return;
    }
    const struct service_kind *kind = slot->service.kind;
    if (keeper_refusal(keeper, &err) || (kind->check && kind->check(arguments, &err) < 0) ||
        (kind->settle && kind->settle(keeper, arguments, &err) < 0) ||
        (slot_is_up(slot) ? check_same_options(slot, arguments, &err)
                          : note_other_use(keeper, json_get_bool(arguments, "for_desktop") ? "desktop" : name,
                                           &err)) < 0) {
        channel_fail(client, &err);
        return;
    }
    if (!slot_is_up(slot)) {
        slot_begin_start(slot, keeper, params_select(start_params(slot), arguments, true));
    } else if (json_get_bool(arguments, "live")) { /* a desktop's browser now outlasts the desktop */
        json_object_set_new(slot->service.options, "live", json_true());
        keeper_save(keeper);
    }
    answer_start(slot, client, arguments);
}

static void fail_stop(struct channel *client, struct error err, const json_t *ended)
{
    size_t length = strlen(err.message);
    for (size_t i = 0; i < json_array_size(ended) && length < sizeof(err.message); i++)
        length += (size_t)snprintf(err.message + length, sizeof(err.message) - length, "%s %s",
                                   i == 0 ? "; the stop also ended" : ",",
                                   json_string_value(json_array_get(ended, i)));
    channel_fail(client, &err);
}

static void answer_stop(void *context, struct channel *client, json_t *arguments)
{
    struct slot *slot = context;
    const struct service_report *report = slot_report(slot);
    if (slot_unsettled(slot))
        waiters_add(&slot_unsettled(slot)->waiters, client, arguments, answer_stop, slot);
    else if (report->failed || slot->untidy)
        fail_stop(client, report->failed ? report->failure : slot->leftover, report->ended);
    else
        channel_reply(client, service_report_to_json(report));
}

void service_stop(const char *name, struct channel *client)
{
    struct slot *slot = slot_find(name);
    slot_begin_report(slot);
    if (slot_is_up(slot) || (slot->untidy && !slot->winding_down))
        slot_begin_stop(slot);
    else if (slot->service.status == SERVICE_FAILED)
        slot_set_status(slot, SERVICE_STOPPED);
    answer_stop(slot, client, NULL);
}
