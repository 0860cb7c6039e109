#include "confined/keeper/services/services.h"

#include "confined/keeper/services/rows.h"
#include "confined/keeper/services/service_engine.h"
#include "confined/tools/core/toolset.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

/* Each comes after those that it may stand on. */
static struct service *const table[] = {
    &display_service,
    &desktop_service,
    &browser_service,
    &ide_service,
    &recorder_service,
    &apps_service,
    NULL,
};

static bool restore_is_due;

void services_create(struct keeper *keeper)
{
    service_table = table;
    FOR_EACH_SERVICE(service)
        service->keeper = keeper;
}

void services_greeted(const json_t *processes)
{
    restore_is_due = true;
    FOR_EACH_SERVICE(service)
        if (service->greeted)
            service->greeted(processes);
}

void services_restore(const json_t *processes)
{
    restore_is_due = false;
    service_restore_all(processes);
    FOR_EACH_SERVICE(service)
        if (service->restored)
            service->restored();
}

static enum service_verb verb_of(const struct service *service, const char *operation)
{
    return streq(service->start_operation ?: "", operation)    ? VERB_START
           : streq(service->stop_operation ?: "", operation)   ? VERB_STOP
           : streq(service->resume_operation ?: "", operation) ? VERB_RESUME
                                                               : VERB_NONE;
}

enum service_verb services_verb(const char *operation)
{
    FOR_EACH_SERVICE(service)
        if (verb_of(service, operation))
            return verb_of(service, operation);
    return tool_find(operation) ? VERB_TOOL : VERB_NONE;
}

static void call_tool(void *context, struct channel *client, json_t *request)
{
    struct service *service = context;
    if (service_defer(service, client, request, call_tool))
        return;
    const char *name = json_get_string(request, "op", "");
    AUTO_JSON json_t *arguments = params_select(operation_find(name)->params, request, true);
    toolset_call(service->keeper->computer, tool_find(name), arguments, client);
}

/* A desktop is the screen while it runs, and its failure is the answer until a browser takes its place. */
static bool desktop_is_screen(void)
{
    return service_is_up(&desktop_service) ||
           (desktop_service.state == SERVICE_FAILED && !service_is_up(&browser_service));
}

/* Passes it to the toolset, once the service that it needs is ready. */
static void serve_tool(const char *name, struct channel *client, json_t *arguments)
{
    bool needs_desktop = !(tool_find(name)->flags & TOOL_BROWSER) && desktop_is_screen();
    struct service *service = needs_desktop ? &desktop_service : &browser_service;
    AUTO_JSON json_t *request = guest_request(name, json_copy(arguments));
    struct error err;
    if (service->keeper->computer->locked_out) { /* whatever state the service is in */
        fail_for_human(&err);
        channel_fail(client, &err);
    } else {
        call_tool(service, client, request);
    }
}

void services_serve(const char *operation, struct channel *client, json_t *arguments)
{
    if (tool_find(operation))
        serve_tool(operation, client, arguments);
    FOR_EACH_SERVICE(service) {
        enum service_verb verb = verb_of(service, operation);
        if (verb && service->serve)
            service->serve(client, verb == VERB_RESUME);
        else if (verb)
            (verb == VERB_START ? service_serve_start : service_serve_stop)(service, client, arguments);
    }
}

static json_t *describe(const struct service *service)
{
    AUTO_RECORD struct service_status entry = {.status = service_state_names[service->state]};
    if (service->state == SERVICE_FAILED)
        entry.detail = service->failure.message;
    const struct service *parts[] = {service, service->live ? service->stands_on : NULL,
                                     service->companion_state ? service->companion : NULL};
    FOR_EACH(part, parts)
        if (service->state == SERVICE_READY && *part && (*part)->describe)
            (*part)->describe(service, &entry);
    return record_write(&service_status_record, &entry);
}

void services_describe(struct sandbox_status *status)
{
    FOR_EACH_SERVICE(service) {
        AUTO_RECORD struct saved_service saved = {0};
        if (service->describe_all)
            service->describe_all(status);
        else if (service->start_operation && service->arguments)
            json_object_set_new(status->services, service->name, describe(service));
        else if (service->start_operation && restore_is_due && service_recall(service, &saved))
            json_object_set_new(status->services, service->name,
                                RECORD_JSON(service_status, .status = saved.status, .detail = saved.detail));
    }
}
