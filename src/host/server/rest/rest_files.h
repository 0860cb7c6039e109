/* The routes that read and write files and logs. */
#pragma once

#include "host/server/rest/rest.h"

#define OCTET_STREAM "application/octet-stream"

extern const struct operation rest_download_operation, rest_upload_operation, rest_logs_operation,
    rest_net_log_operation;
void rest_download(struct exchange *exchange, struct mux *keeper, json_t *request);
void rest_upload(struct exchange *exchange, struct mux *keeper, json_t *request);
void rest_logs(struct exchange *exchange, struct mux *keeper, json_t *request);
void rest_net_log(struct exchange *exchange, json_t *arguments);

/* rest_artifacts.c */
extern const struct operation rest_artifacts_operation, rest_artifact_operation;
void rest_artifacts(struct exchange *exchange, json_t *arguments);
void rest_artifact(struct exchange *exchange, json_t *arguments);
