/* The routes that read and write files and logs. */
#include "host/server/core/perform.h"
#include "host/server/core/reply.h"
#include "host/server/core/transfer.h"
#include "host/server/rest/handlers.h"

struct pending {
    struct exchange *exchange;
    struct mux *keeper;
    struct upload *upload;
    struct task *task;
    size_t limit;
};

static void pending_destroy(void *context)
{
    struct pending *self = context;
    upload_cancel(self->upload);
    perform_cancel(self->task);
    mux_destroy(self->keeper);
    free(self);
}

static struct pending *pending_create(struct exchange *exchange)
{
    struct pending *self = NEW(struct pending);
    self->exchange = exchange;
    exchange_watch(exchange, pending_destroy, self);
    return self;
}

static void pending_answer(void *context, json_t *result, const struct error *err)
{
    struct pending *self = context;
    self->upload = NULL;
    self->task = NULL;
    reply_result(self->exchange, result, err);
    pending_destroy(self);
}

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
    struct pending *self = pending_create(exchange);
    self->keeper = keeper;
    self->upload = upload_start(keeper, request, exchange_body(exchange), pending_answer, self);
}

static void on_net_log(void *context, json_t *entries, const struct error *err)
{
    struct pending *self = context;
    AUTO_JSON json_t *last = json_array();
    size_t count = json_array_size(entries);
    for (size_t i = count > self->limit ? count - self->limit : 0; i < count; i++)
        json_array_append(last, json_array_get(entries, i));
    pending_answer(self, last, err);
}

void rest_net_log(struct exchange *exchange, json_t *arguments)
{
    struct pending *self = pending_create(exchange);
    self->limit = (size_t)json_get_integer(arguments, "limit", 0);
    json_object_del(arguments, "limit");
    struct error err;
    if (!(self->task = perform_own("net_log", arguments, on_net_log, self, &err)))
        pending_answer(self, NULL, &err);
}
