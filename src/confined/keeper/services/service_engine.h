/* What service.c, service_calls.c and services.c share. Rows have no use for it. */
#pragma once

#include "confined/keeper/services/service.h"

/* The table, ending in NULL. Each row comes after those that it may stand on. */
extern struct service *const *service_table;
#define FOR_EACH_SERVICE(item) \
    for (struct service *const *row_ = service_table, *item; (item = *row_); row_++)

extern const char *const service_state_names[];

/* Fills `saved` as record_read() does. False if nothing is recorded. */
bool service_recall(const struct service *service, struct saved_service *saved);
json_t *service_facts(const struct service *service);
/* Steals `arguments`. */
void service_set_arguments(struct service *service, json_t *arguments);
void service_begin_start(struct service *service, json_t *arguments);
void service_set_state(struct service *service, enum service_state state);
/* What a start or a stop must wait for, or NULL. Services that stand on the same one go in turn. */
struct service *service_unsettled(struct service *service);
/* Those share one report too, as the stop of one may stop others. */
struct service_report *service_report_of(struct service *service);
/* For a stop that has been asked for: forgets earlier ones, unless it joins one that is under way. */
void service_begin_report(struct service *service);

void service_restore_all(const json_t *processes);

/* service_calls.c. A stop answers {"ended"}, or fails if something was not saved. The context is the service.
 */
waiter_fn service_serve_start, service_serve_stop;
/*
 * False if the service is ready. While it is starting, `again` is called later with it as the context.
 * Otherwise `client` has failed: with computer_failed and the detail, or with unavailable.
 */
bool service_defer(struct service *service, struct channel *client, json_t *arguments, waiter_fn *again);
