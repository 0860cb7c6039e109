/* The `exec` routes: their parameters and handlers, as rest.h takes them. */
#pragma once

#include "host/server/rest/rest.h"

#define EXEC_LINES "application/x-ndjson"

extern const struct operation exec_start_operation, exec_list_operation, exec_attach_operation,
    exec_stdin_operation, exec_signal_operation, exec_resize_operation;

void exec_start(struct exchange *exchange, json_t *arguments);
void exec_list(struct exchange *exchange, json_t *arguments);
void exec_attach(struct exchange *exchange, json_t *arguments);
void exec_stdin(struct exchange *exchange, json_t *arguments);
/* Both `signal` and `resize`. */
void exec_control(struct exchange *exchange, json_t *arguments);
