/* The REST API: routes to the operation table, and the few that stream. */
#pragma once

#include "lib/http/server.h"
#include "lib/io/mux.h"
#include "model/operations/operations.h"

/* Gets valid, borrowed arguments with their defaults, of a sandbox that callers may use. */
typedef void route_handle_fn(struct exchange *exchange, json_t *arguments);
/* Takes over that sandbox's keeper, and a request for the route's `operation` with the arguments. */
typedef void route_relay_fn(struct exchange *exchange, struct mux *keeper, json_t *request);

struct route {
    const char *method; /* NULL ends a table */
    const char *path;   /* as url_match() takes it. What it captures are arguments */
    const char *operation;
    /* For a route that is no operation of the table: its name, summary and parameters. */
    const struct operation *own;
    route_handle_fn
        *handle; /* with `own`, this or `relay` answers; or else `operation`, cut to its last `limit` */
    route_relay_fn *relay;
    const char *takes; /* the type of a body that it reads itself. Else a POST has its arguments as JSON */
    const char *gives; /* the type of the answer, if that is not JSON */
    int (*prepare)(json_t *arguments, struct error *err); /* optional: checks more, and may change them */
};

// clang-format off
/* The first parameter of most `own` operations. */
#define REST_SANDBOX {"name", PARAM_NAME, "The sandbox", PARAM_REQUIRED}
// clang-format on

/* Each tool has a route too, at REST_TOOLS and its name. */
extern const struct route routes[];
#define REST_TOOLS "/v1/sandboxes/{name}/tools/"

const struct operation *route_operation(const struct route *route);
/* Whether that is a parameter which only the command line or Hutch's own programs fill in. */
bool rest_hides(const struct operation *operation, const char *name);

#define EXEC_LINES "application/x-ndjson"
#define OCTET_STREAM "application/octet-stream"
/* exec.c and rest_artifacts.c */
int exec_prepare_start(json_t *arguments, struct error *err);
route_relay_fn exec_follow, exec_call, exec_stdin;
route_handle_fn rest_artifacts, rest_artifact;
