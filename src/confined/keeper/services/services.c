#include "confined/keeper/services/services.h"

#include "confined/keeper/services/rows.h"
#include "confined/keeper/services/service_calls.h"
#include "confined/keeper/services/service_engine.h"
#include "lib/base/text.h"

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
    return VERB_NONE;
}

void services_serve(const char *operation, struct channel *client, json_t *arguments)
{
    FOR_EACH_SERVICE(service) {
        enum service_verb verb = verb_of(service, operation);
        if (verb && service->serve)
            service->serve(client, verb == VERB_RESUME);
        else if (verb)
            (verb == VERB_START ? service_serve_start : service_serve_stop)(service, client, arguments);
    }
}

void services_process_changed(const struct guest_service *news)
{
    FOR_EACH_SERVICE(service)
        if (service->process_changed)
            service->process_changed(news);
    service_take_news(news);
}

void services_stop(int64_t grace_ms, service_report_fn *fn, void *context)
{
    FOR_EACH_SERVICE(service)
        if (service->stopping)
            service->stopping();
    service_stop_all(grace_ms, fn, context);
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
