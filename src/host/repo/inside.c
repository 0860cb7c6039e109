#include "host/repo/inside.h"

#include "lib/base/file.h"

#include <sys/wait.h>

enum {
    SCRIPT_MAX = 64 << 10,
    OUTPUT_MAX = 16 << 20
};

struct errand {
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
    struct buf *outputs[LANE_COUNT];
    int status;
    bool failed, finished;
    struct error *err;
};

static void on_change(void *context)
{
    struct errand *errand = context;
    bool drained = !errand->channel;
    for (int i = 0; i < LANE_COUNT && !errand->failed; i++) {
        const char *data;
        size_t length = stream_peek(errand->lanes[i], &data);
        buf_append(errand->outputs[i], data, length);
        stream_consume(errand->lanes[i], length);
        drained &= stream_ended(errand->lanes[i]);
        if (errand->outputs[i]->length > OUTPUT_MAX) {
            fail(errand->err, ERR_TOO_LARGE, "a command in the sandbox printed over %d bytes", OUTPUT_MAX);
            errand->failed = true;
        }
    }
    errand->finished |= drained || errand->failed;
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct errand *errand = context;
    errand->channel = NULL;
    errand->status = W_EXITCODE((int)(json_get_integer(result, "exit_code", 1) & 0xff), 0);
    errand->failed |= err || json_object_get(result, "error");
    if (err)
        *errand->err = *err;
    else if (json_object_get(result, "error"))
        error_from_json(errand->err, json_object_get(result, "error"));
    on_change(errand);
}

static void on_deadline(void *context)
{
    struct errand *errand = context;
    fail(errand->err, ERR_TIMEOUT, "a command in the sandbox did not finish in time");
    errand->failed = errand->finished = true;
}

/* `request` is the arguments of `exec`, without the name, and is stolen. Succeeds with any exit status. */
static int run(struct mux *keeper, json_t *request, int64_t timeout_ms, struct process_result *result,
               struct error *err)
{
    /* The keeper has one sandbox, and only validates the name. */
    json_object_update_new(request, json_pack("{s:s, s:s}", "op", "exec", "name", "repo"));
    struct errand errand = {channel_open(keeper, request), .outputs = {&result->output, &result->errors},
                            .err = err};
    channel_watch(errand.channel, NULL, on_done, &errand);
    for (int i = 0; i < LANE_COUNT; i++) {
        errand.lanes[i] = channel_lane(errand.channel, i);
        stream_watch(errand.lanes[i], on_change, &errand);
    }
    stream_end(errand.lanes[LANE_MAIN]);
    struct timer *deadline = timer_new(on_deadline, &errand);
    timer_start(deadline, timeout_ms);
    loop_until(&errand.finished);

    timer_destroy(deadline);
    channel_cancel(errand.channel);
    FOR_EACH(lane, errand.lanes) {
        if (!errand.failed && stream_error(*lane)) {
            *err = *stream_error(*lane);
            errand.failed = true;
        }
        stream_abort(*lane);
    }
    result->status = errand.status;
    return errand.failed ? -1 : 0;
}

int inside_script(struct mux *keeper, const char *script, const char *const *arguments, int64_t timeout_ms,
                  char **output, struct error *err)
{
    return inside_scripts(keeper, ARGV(script), arguments, timeout_ms, output, err);
}

int inside_scripts(struct mux *keeper, const char *const *scripts, const char *const *arguments,
                   int64_t timeout_ms, char **output, struct error *err)
{
    const char *script = "";
    AUTO_BUF struct buf text = {0};
    for (; *scripts; scripts++) {
        script = *scripts;
        AUTO_FREE char *path = xasprintf("share/hutch/repo/%s", script);
        if (install_read(path, SCRIPT_MAX, &text, err) < 0)
            return -1;
    }
    json_t *argv = json_pack("[s, s, o, s]", "/bin/sh", "-c", json_text(buf_text(&text)), script);
    for (; *arguments; arguments++)
        json_array_append_new(argv, json_bytes(*arguments));
    AUTO_RESULT struct process_result result = {0};
    if (run(keeper, json_pack("{s:o, s:s}", "argv", argv, "cwd", "/"), timeout_ms, &result, err) < 0 ||
        process_check(script, &result, err) < 0)
        return -1;
    if (output)
        *output = buf_take(&result.output);
    return 0;
}

char *inside_mounts(const struct site *site)
{
    struct buf targets = {0};
    buf_append_text(&targets, "\n");
    size_t index;
    json_t *mount;
    json_array_foreach(json_object_get(site->config, "mounts"), index, mount) {
        AUTO_FREE char *target = json_to_bytes(json_object_get(mount, "target"));
        buf_printf(&targets, "%s\n", target ?: "");
    }
    return buf_take(&targets);
}
