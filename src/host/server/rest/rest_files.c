/* The routes that read and write files and logs. */
#include "host/server/core/commands.h"
#include "host/server/core/reply.h"
#include "host/server/core/transfer.h"
#include "host/server/rest/handlers.h"

void rest_download(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    transfer_download(exchange, keeper, request, OCTET_STREAM, reply_error);
}

void rest_logs(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    transfer_download(exchange, keeper, request, "text/plain; charset=utf-8", reply_error);
}

void rest_upload(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_upload(exchange, keeper, request, TRANSFER_STALL_MS, reply_result);
}
