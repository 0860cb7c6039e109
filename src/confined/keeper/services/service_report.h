/* What stopping some services cut short, and what it could not save. */
#pragma once

#include "lib/base/json.h"

/* Zero-initialise it. */
struct service_report {
    json_t *ended; /* texts, or NULL */
    bool failed;
    struct error failure; /* the first */
};

void service_report_clear(struct service_report *report);
void service_report_add_ended(struct service_report *report, const char *text);
/* After the first, a failure is listed among what was ended. */
void service_report_add_failure(struct service_report *report, const struct error *err);
void service_report_merge(struct service_report *report, const struct service_report *other);
/* {"ended": [...]}, with "error" if something failed. */
json_t *service_report_to_json(const struct service_report *report);
