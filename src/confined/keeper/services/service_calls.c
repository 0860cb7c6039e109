/* Clients' calls on services. One that needs a service to settle first waits, and then runs from the top. */
#include "confined/keeper/services/service_engine.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <stdio.h>

static const struct param *start_params(const struct service *service)
{
    return operation_find(service->start_operation)->params;
}

int service_hint_to_start(const struct service *service, struct error *err)
{
    AUTO_BUF struct buf flags = {0};
    for (const struct param *param = start_params(service); param->name; param++) {
        const json_t *value = json_object_get(service->arguments, param->name);
        AUTO_FREE char *label = param_label(param);
        if (json_is_true(value) && !(param->flags & PARAM_HIDDEN))
            buf_printf(&flags, " %s", label);
        else if (json_is_string(value) && streq(param->name, "profile_id"))
            buf_printf(&flags, " %s %s", label, json_string_value(value));
    }
    return error_hint(err, "hutch %s start --session-id %s%s", service->name,
                      service->keeper->guest.site.name, buf_text(&flags));
}

static int refuse(const struct service *service, struct error *err)
{
    if (service->state == SERVICE_FAILED)
        service_why_ended(service, err);
    else if (keeper_refusal(service->keeper, err))
        return -1;
    else
        fail(err, ERR_UNAVAILABLE, "no %s is running in sandbox \"%s\"", service->name,
             service->keeper->guest.site.name);
    return service_hint_to_start(service, err);
}

bool service_defer(struct service *service, struct channel *client, json_t *arguments, waiter_fn *again)
{
    struct error err;
    if (service->state == SERVICE_READY)
        return false;
    if (service->state == SERVICE_STARTING) {
        waiters_add(&service->waiters, client, arguments, again, service);
    } else {
        refuse(service, &err);
        channel_fail(client, &err);
    }
    return true;
}

static int check_same_options(const struct service *service, const json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *facts = service_facts(service); /* with what it chose for options that were left open */
    for (const struct param *param = start_params(service); param->name; param++) {
        const json_t *wanted = json_object_get(arguments, param->name),
                     *given = json_object_get(service->arguments, param->name);
        bool is_program = streq(param->name, "program"); /* the one hidden option that the caller chooses */
        if (!wanted || ((param->flags & PARAM_HIDDEN) && !is_program) || streq(param->name, "name") ||
            json_equal(wanted, given ?: json_object_get(facts, param->name) ?: json_false()))
            continue;
        const char *sandbox = service->keeper->guest.site.name;
        AUTO_FREE char *label = is_program ? xstrdup(service->program_variable) : param_label(param);
        AUTO_FREE char *old = json_dumps(given, JSON_ENCODE_ANY), *new = json_dumps(wanted, JSON_ENCODE_ANY);
        fail(err, ERR_ALREADY_EXISTS, "the %s in sandbox \"%s\" runs with another %s: it has %s, not %s",
             service->name, sandbox, label, old ?: "none", new);
        if (streq(param->name, "url"))
            return error_hint(err, "load it with: hutch call %s browser_navigate '{\"url\": \"URL\"}'",
                              sandbox);
        return error_hint(err, "leave %s out, choose another --session-id, or first run: hutch %s stop %s",
                          label, service->name, sandbox);
    }
    return 0;
}

/* Once another service has run in a sandbox, stopping the first one no longer removes it. */
static struct {
    struct waiters starts; /* while the monitor notes that */
    const struct error *failure;
} other_use;

static void on_use_noted(void *context, json_t *result, const struct error *err)
{
    other_use.failure = err;
    waiters_resume(&other_use.starts);
}

static void start_again(void *context, struct channel *client, json_t *arguments)
{
    if (other_use.failure)
        channel_fail(client, other_use.failure);
    else
        service_serve_start(context, client, arguments);
}

static void answer_start(void *context, struct channel *client, json_t *arguments)
{
    struct service *service = context;
    if (service->state == SERVICE_FAILED)
        channel_fail(client, &service->failure);
    else if (!service_defer(service, client, arguments, answer_start))
        channel_reply(client, NULL);
}

void service_serve_start(void *context, struct channel *client, json_t *arguments)
{
    struct service *service = context, *unsettled = service_unsettled(service);
    const char *use = service->name;
    struct error err;
    if (unsettled) {
        waiters_add(&unsettled->waiters, client, arguments, service_serve_start, service);
        return;
    }
    if (keeper_refusal(service->keeper, &err) ||
        (service->settle && service->settle(arguments, &use, &err) < 0) ||
        (service_is_up(service) && check_same_options(service, arguments, &err) < 0)) {
        channel_fail(client, &err);
        return;
    }
    if (!service_is_up(service) && !streq(service->keeper->guest.site.settings->made_for ?: use, use)) {
        waiters_add(&other_use.starts, client, arguments, start_again, service);
        monitor_call("change", RECORD_JSON(monitor_change, .operation = service->start_operation),
                     on_use_noted, NULL);
        return;
    }
    json_t *own = params_select(start_params(service), arguments, true);
    if (!service_is_up(service)) {
        service_begin_start(service, own);
    } else { /* What was left open now counts as asked for. So --live lets a desktop's browser outlast that.
              */
        json_object_update(own, service->arguments);
        service_set_arguments(service, own);
        if (service->state == SERVICE_READY)
            service_save(service);
    }
    answer_start(service, client, arguments);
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
    struct service *service = context, *unsettled = service_unsettled(service);
    const struct service_report *report = service_report_of(service);
    const struct error *failure = *report->failure.message ? &report->failure : &service->leftover;
    if (unsettled)
        waiters_add(&unsettled->waiters, client, arguments, answer_stop, service);
    else if (*failure->message)
        fail_stop(client, *failure, report->ended);
    else
        channel_reply(client, json_pack("{so}", "ended", json_copy(report->ended) ?: json_array()));
}

void service_serve_stop(void *context, struct channel *client, json_t *arguments)
{
    struct service *service = context;
    service_begin_report(service);
    if (service_is_up(service) || (*service->leftover.message && !service->winding_down))
        service_begin_stop(service);
    else if (service->state == SERVICE_FAILED)
        service_set_state(service, SERVICE_STOPPED);
    answer_stop(service, client, NULL);
}
