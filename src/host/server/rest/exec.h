/* The `exec` routes: their parameters and handlers, as rest.h takes them. */
#pragma once

#include "host/server/rest/rest.h"

#define EXEC_LINES "application/x-ndjson"

extern const struct operation exec_start_operation, exec_list_operation, exec_attach_operation,
    exec_stdin_operation, exec_signal_operation, exec_resize_operation;

int exec_prepare_start(json_t *arguments, struct error *err);
void exec_follow(struct exchange *exchange, struct mux *keeper, json_t *request);
void exec_call(struct exchange *exchange, struct mux *keeper, json_t *request);
void exec_stdin(struct exchange *exchange, struct mux *keeper, json_t *request);
