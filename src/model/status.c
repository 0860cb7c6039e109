#include "model/status.h"

json_t *status_to_json(const struct sandbox_status *status)
{
    json_t *json = record_write(&sandbox_status_record, status);
    if (!status->isolation.ids)
        json_object_set_new(json, "isolation", json_object());
    return json;
}

void status_find_service(const struct sandbox_status *status, const char *name,
                         struct service_status *service)
{
    record_read(&service_status_record, json_object_get(status->services, name), service, NULL);
}
