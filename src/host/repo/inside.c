#include "host/repo/inside.h"

#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "model/protocol/guest.h"

#include <sys/wait.h>

enum {
    OUTPUT_MAX = 16 << 20
};

struct command {
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
    struct buf *outputs[LANE_COUNT];
    int status;
    bool failed, finished;
    struct error *err;
};

static void on_change(void *context)
{
    struct command *command = context;
    bool drained = !command->channel;
    for (int i = 0; i < LANE_COUNT && !command->failed; i++) {
        stream_drain(command->lanes[i], command->outputs[i], SIZE_MAX);
        drained &= stream_ended(command->lanes[i]);
        if (command->outputs[i]->length > OUTPUT_MAX) {
            fail(command->err, ERR_TOO_LARGE, "a command in the sandbox printed over %d bytes", OUTPUT_MAX);
            command->failed = true;
        }
    }
    command->finished |= drained || command->failed;
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct command *command = context;
    command->channel = NULL;
    RECORD_FROM(guest_exit, ended, result);
    command->status = W_EXITCODE((int)(ended.exit_code & 0xff), 0);
    command->failed |= err || ended.error;
    if (err)
        *command->err = *err;
    else if (ended.error)
        error_from_json(command->err, ended.error);
    on_change(command);
}

static void on_deadline(void *context)
{
    struct command *command = context;
    fail(command->err, ERR_TIMEOUT, "a command in the sandbox did not finish in time");
    command->failed = command->finished = true;
}

/* `argv` is stolen. Succeeds with any exit status. */
static int run(struct mux *keeper, json_t *argv, int64_t timeout_ms, struct process_result *result,
               struct error *err)
{
    /* The keeper has one sandbox, and only validates the name. */
    json_t *request =
        json_pack("{s:s, s:s, s:o, s:s}", "op", "exec", "name", "repo", "argv", argv, "cwd", "/");
    struct command command = {channel_open(keeper, request), .outputs = {&result->output, &result->errors},
                              .err = err};
    channel_watch(command.channel, NULL, on_done, &command);
    for (int i = 0; i < LANE_COUNT; i++) {
        command.lanes[i] = channel_lane(command.channel, i);
        stream_watch(command.lanes[i], on_change, &command);
    }
    stream_end(command.lanes[LANE_MAIN]);
    struct timer *deadline = timer_after(timeout_ms, on_deadline, &command);
    loop_until(&command.finished);

    timer_destroy(deadline);
    channel_cancel(command.channel);
    FOR_EACH(lane, command.lanes) {
        if (!command.failed && stream_error(*lane)) {
            *err = *stream_error(*lane);
            command.failed = true;
        }
        stream_abort(*lane);
    }
    result->status = command.status;
    return command.failed ? -1 : 0;
}

int inside_script(struct mux *keeper, const char *const *scripts, const char *const *arguments,
                  int64_t timeout_ms, char **output, struct error *err)
{
    const char *script = "";
    AUTO_BUF struct buf text = {0};
    for (; *scripts; scripts++) {
        script = *scripts;
        AUTO_FREE char *path = xasprintf("share/hutch/repo/%s", script);
        if (install_read(path, &text, err) < 0)
            return -1;
    }
    json_t *argv = json_pack("[s, s, o, s]", "/bin/sh", "-c", json_text(buf_text(&text)), script);
    FOR_EACH_STRING(argument, arguments)
        json_array_append_new(argv, json_bytes(*argument));
    AUTO_RESULT struct process_result result = {0};
    if (run(keeper, argv, timeout_ms, &result, err) < 0 || process_check(script, &result, err) < 0)
        return -1;
    if (output)
        *output = buf_take(&result.output);
    return 0;
}
