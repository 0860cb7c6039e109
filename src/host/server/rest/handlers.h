/* What serves the routes that are no operation of the table. rest.h has the contracts. */
#pragma once

#include "host/server/rest/rest.h"

#define EXEC_LINES "application/x-ndjson"
#define OCTET_STREAM "application/octet-stream"

/* exec.c */
int exec_prepare_start(json_t *arguments, struct error *err);
route_relay_fn exec_follow, exec_call, exec_stdin;
/* rest_files.c and rest_artifacts.c */
route_relay_fn rest_download, rest_upload, rest_logs;
route_handle_fn rest_artifacts, rest_artifact;
