/* What stopping some services cut short, and what it could not save. */
#pragma once

#include "lib/base/json.h"

/* Zero-initialise it. */
struct service_report {
    json_t *ended;        /* texts, or NULL */
    struct error failure; /* the first, if it has a message */
};

typedef void service_report_fn(void *context, const struct service_report *report);

void service_report_clear(struct service_report *report);
void service_report_add_ended(struct service_report *report, const char *text);
/* After the first, a failure is listed among what was ended. */
void service_report_add_failure(struct service_report *report, const struct error *err);
void service_report_merge(struct service_report *report, const struct service_report *other);
