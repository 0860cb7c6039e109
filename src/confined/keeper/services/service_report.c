#include "confined/keeper/services/service_report.h"

#include <string.h>

enum {
    ENDED_MAX = 100,
    TEXT_MAX = 1024,
};

void service_report_clear(struct service_report *report)
{
    json_decref(report->ended);
    *report = (struct service_report){0};
}

void service_report_add_ended(struct service_report *report, const char *text)
{
    report->ended = report->ended ?: json_array();
    size_t count = json_array_size(report->ended);
    if (count <= ENDED_MAX)
        json_array_append_new(report->ended, count < ENDED_MAX ? json_textn(text, strnlen(text, TEXT_MAX))
                                                               : json_string("and more"));
}

void service_report_add_failure(struct service_report *report, const struct error *err)
{
    if (*report->failure.message)
        service_report_add_ended(report, err->message);
    else
        report->failure = *err;
}

void service_report_merge(struct service_report *report, const struct service_report *other)
{
    for (size_t i = 0; i < json_array_size(other->ended); i++)
        service_report_add_ended(report, json_string_value(json_array_get(other->ended, i)) ?: "");
    if (*other->failure.message)
        service_report_add_failure(report, &other->failure);
}
