#include "confined/link/monitor.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/io/descriptor.h"

#include <unistd.h>

enum {
    PATIENCE_MS = 2 * 60 * 60 * 1000 /* a bridge's command may take an hour */
};

static struct {
    struct mux *mux, *refuser; /* that is its other end once the monitor has gone */
    struct keeper_startup startup;
    void (*configured)(void *context, json_t *config);
    void *context;
} monitor;

static void on_request(void *context, struct channel *channel, json_t *request)
{
    monitor.configured(monitor.context, json_object_get(request, "config"));
    channel_reply(channel, NULL);
}

static void refuse(void *context, struct channel *channel, json_t *request)
{
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "the keeper has lost its monitor");
    error_hint(&err, "`hutch start %s` gives it a new one", monitor.startup.name);
    channel_fail(channel, &err);
}

static void on_closed(void *context, const struct error *why)
{
    struct stream *ours, *theirs;
    log_line("the monitor has gone");
    mux_destroy(monitor.mux);
    stream_pair(&ours, &theirs);
    monitor.mux = mux_create(
        ours, &(struct mux_setup){MUX_CALLER, MONITOR_JSON_MAX, .peer_json_max = MONITOR_JSON_MAX});
    monitor.refuser = mux_create(theirs, &(struct mux_setup){MUX_CALLEE, MONITOR_JSON_MAX, refuse});
}

int monitor_connect(void (*configured)(void *context, json_t *config), void *context, struct error *err)
{
    AUTO_JSON json_t *startup = NULL;
    AUTO_BUF struct buf text = {0};
    if (read_all(KEEPER_STARTUP_FD, "the monitor's word", SIZE_MAX, &text, err) < 0 ||
        record_read(&keeper_startup_record, startup = json_loads(buf_text(&text), JSON_ALLOW_NUL, NULL),
                    &monitor.startup, err) < 0)
        return -1;
    close(KEEPER_STARTUP_FD);
    monitor.configured = configured;
    monitor.context = context;
    monitor.mux = mux_create(stream_from_fd(KEEPER_CALLS_FD),
                             &(struct mux_setup){MUX_CALLER, MONITOR_JSON_MAX, on_request, on_closed,
                                                 .peer_json_max = MONITOR_JSON_MAX});
    return 0;
}

const struct keeper_startup *monitor_startup(void)
{
    return &monitor.startup;
}

bool monitor_is_there(void)
{
    return !monitor.refuser && mux_is_open(monitor.mux);
}

struct channel *monitor_call(const char *op, json_t *members, channel_done_fn *done, void *context)
{
    json_t *request = members ?: json_object();
    json_object_set_new(request, "op", json_string(op));
    return mux_call(monitor.mux, request, PATIENCE_MS, done, context);
}

/* Those of calls that were cancelled may come first. */
int monitor_take_fd(const json_t *result, struct error *err)
{
    int64_t wanted = json_get_integer(result, "descriptor", -1), number = -1;
    for (int fd; (fd = descriptor_receive(KEEPER_HANDOVER_FD, &number)) >= 0; close(fd))
        if (number == wanted)
            return fd;
    return fail_errno(err, "no descriptor came from the monitor");
}

json_t *monitor_recall(const char *file)
{
    return json_object_get(monitor.startup.stored, file);
}

static void log_failure(void *context, json_t *result, const struct error *err)
{
    if (err)
        log_line("%s", err->message);
}

struct channel *monitor_store(const char *file, json_t *content, bool durable, channel_done_fn *done,
                              void *context)
{
    if (content)
        json_object_set_new(monitor.startup.stored, file, json_incref(content));
    else
        json_object_del(monitor.startup.stored, file);
    AUTO_JSON json_t *stolen = content;
    return monitor_call("store",
                        RECORD_JSON(monitor_store, .file = file, .content = stolen, .durable = durable),
                        done ?: log_failure, context);
}
