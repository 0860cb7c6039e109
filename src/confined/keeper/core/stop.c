
#include "confined/keeper/core/bridge.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/operations.h"
#include "confined/keeper/core/reconnect.h"
#include "confined/keeper/services/services.h"
#include "confined/proxy/egress.h"
#include "lib/base/log.h"
#include "lib/io/waiters.h"
#include "model/arguments.h"
#include "model/protocol/guest.h"

enum {
    ANSWER_MS = 2000, /* for the guest to say that the grace is over */
};

static struct {
    struct args_stop options; /* its timeout is the grace between TERM and KILL */
    bool removes;
    json_t *ended;
    struct error unsaved; /* if it has a message */
    struct waiters callers;
} stop;

static void answer(void *context, struct channel *client, json_t *arguments)
{
    json_t *unsaved = *stop.unsaved.message ? error_to_json(&stop.unsaved) : NULL;
    channel_reply(client, json_pack("{s:O, s:o*}", "ended", stop.ended, "unsaved", unsaved));
}

static void on_ended(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (err)
        log_line("%s", err->message);
    keeper->has_stopped = true;
    waiters_resume(&stop.callers);
    lifecycle_announce(&keeper->life);
}

static void finish(struct keeper *keeper)
{
    if (keeper->egress)
        egress_close_all(keeper->egress);
    bridge_close_all();
    /* Nobody else would end it. The next `ls` or `rm` clears what is left. */
    if (!monitor_is_there())
        channel_open(keeper->guest.mux, GUEST_REQUEST(ping, .end_ms = 1));
    mux_destroy(TAKE(keeper->guest.mux));
    monitor_call("end", RECORD_JSON(monitor_end, .removes = stop.removes), on_ended, keeper);
    /* Nobody waits to hear of it, so we can exit while the monitor clears up. */
    if (keeper->guest.site.settings->throwaway && !stop.callers.first)
        on_ended(keeper, NULL, NULL);
}

static void on_searched(void *context, json_t *left, const char *lost)
{
    struct keeper *keeper = context;
    stop.removes = keeper->let_go && json_array_size(left) == 0;
    if (keeper->let_go && !stop.removes)
        log_line("the sandbox is kept, as it holds %s", json_string_value(json_array_get(left, 0)));
    if (lost) {
        fail(&stop.unsaved, ERR_UNAVAILABLE, "a file in memory was lost: %.1000s", lost);
        log_line("%s", stop.unsaved.message);
        keeper->saved.lost = stop.unsaved.message;
        keeper_save(keeper);
    }
    finish(keeper);
}

static void on_programs_ended(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    leftovers_add_names(stop.ended, "the program ", json_object_get(result, "killed"),
                        ", which took longer than the --timeout");
    if (err && err->code == ERR_TIMEOUT)
        json_array_append_new(stop.ended, json_string("all that ran, as the sandbox did not answer"));
    /* Whoever left files in the memory of a sandbox that Hutch made was promised that they are kept. */
    const struct config *config = keeper->guest.site.settings;
    if (result && !stop.options.for_removal && (keeper->saved.rescues || config->keep_work || config->kept))
        leftovers_find(keeper, true, on_searched, keeper);
    else
        finish(keeper);
}

static void on_services_stopped(void *context, const struct service_report *report)
{
    struct keeper *keeper = context;
    json_array_extend(stop.ended, report->ended);
    stop.unsaved = report->failure;
    /* If its files are about to go, its processes have nothing to save. */
    if (lifecycle_refusal(&keeper->life, CONDITION_FAILED) || stop.removes)
        finish(keeper);
    else
        mux_call(keeper->guest.mux,
                 json_pack("{s:s, s:I}", "op", "shutdown", "grace_ms", (json_int_t)stop.options.timeout_ms),
                 stop.options.timeout_ms + ANSWER_MS, on_programs_ended, keeper);
}

void stop_begin(struct keeper *keeper)
{
    if (stop.ended)
        return;
    const struct config *config = keeper->guest.site.settings;
    stop.ended = json_array();
    if (!stop.callers.first)
        record_read(&args_stop_record, NULL, &stop.options, NULL);
    stop.removes = config->throwaway || (keeper->let_go && !config->keep_work);
    reconnect_cancel();
    pause_lift(keeper);
    kits_cancel();
    services_stop(stop.options.timeout_ms, on_services_stopped, keeper);
}

void handle_stop(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (keeper->has_stopped) {
        answer(NULL, client, NULL);
        return;
    }
    record_clear(&stop.options);
    record_read(&args_stop_record, arguments, &stop.options, NULL);
    waiters_add(&stop.callers, client, arguments, answer, NULL);
    keeper_stop(keeper);
}
