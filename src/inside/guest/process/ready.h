/* Finding out that a service is ready, by passing its checks in order. */
#pragma once

#include "inside/guest/process/program.h"

struct ready;

/* `captures` has a string for each check, and is the callee's. `err` is the failure of a final check. */
typedef void ready_fn(void *context, char **captures, const struct error *err);

int ready_validate(const struct guest_service_start *service, struct error *err);
/* Both stay borrowed. Command checks run like `program`. `done` may destroy the result. */
struct ready *ready_create(const struct guest_service_start *service, const struct program *program,
                           ready_fn *done, void *context);
/* The service is running. This and ready_saw_line() may call `done` before they return. */
void ready_begin(struct ready *ready);
/* A line of its output, which may come before ready_begin(). */
void ready_saw_line(struct ready *ready, const char *line);
/* Why the check in turn has not passed. */
const char *ready_obstacle(const struct ready *ready);
/* Accepts NULL. */
void ready_destroy(struct ready *ready);
