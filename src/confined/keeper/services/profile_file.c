#include "confined/keeper/services/profile_file.h"

#include "model/protocol/inside.h"

#include <string.h>

struct profile_file *profile_file_create(const struct guest_link *guest, const char *profile,
                                         const char *file, profile_file_fn *done, void *context)
{
    struct profile_file *errand = NEW(struct profile_file);
    *errand = (struct profile_file){
        .guest = guest, .path = xasprintf("%s/%s", profile, file), .done = done, .context = context};
    return errand;
}

void profile_file_cancel(struct profile_file *errand)
{
    if (!errand)
        return;
    cdp_cancel(errand->call);
    channel_cancel(errand->request);
    stream_abort(errand->input);
    buf_clear(&errand->text);
    free(errand->path);
    free(errand);
}

void profile_file_finish(void *context, json_t *result, const struct error *err)
{
    struct profile_file *errand = context, ended = *errand;
    errand->call = NULL;
    errand->request = NULL;
    profile_file_cancel(errand);
    ended.done(ended.context, err);
}

static void on_input(void *context)
{
    struct profile_file *errand = context;
    const char *data;
    size_t length = stream_peek(errand->input, &data);
    if (length > 0)
        buf_append(&errand->text, data, length);
    stream_consume(errand->input, length);
    const struct error *cause = stream_error(errand->input);
    struct error err;
    if (errand->text.length > PROFILE_FILE_MAX) {
        fail(&err, ERR_TOO_LARGE, "%s is over %d MiB", errand->path, PROFILE_FILE_MAX >> 20);
        profile_file_finish(errand, NULL, &err);
    } else if (cause && cause->code != ERR_NOT_FOUND) {
        err = *cause;
        profile_file_finish(errand, NULL, &err);
    } else if (stream_ended(errand->input)) {
        stream_abort(TAKE(errand->input));
        errand->next(errand);
    }
}

void profile_file_read(struct profile_file *errand, profile_file_step *next)
{
    errand->next = next;
    errand->input =
        mux_dial(errand->guest->mux, json_pack("{ss ss ss si}", "op", "file_read", "user", SERVICE_USER,
                                               "path", errand->path, "limit", PROFILE_FILE_MAX + 1));
    stream_watch(errand->input, on_input, errand);
}

void profile_file_write(struct profile_file *errand, const json_t *content)
{
    AUTO_FREE char *text = json_dumps(content, JSON_COMPACT);
    errand->request = mux_call(errand->guest->mux,
                               json_pack("{ss ss ss sI}", "op", "file_write", "user", SERVICE_USER, "path",
                                         errand->path, "size", (json_int_t)strlen(text)),
                               PROFILE_STEP_MS, profile_file_finish, errand);
    struct stream *lane = channel_lane(errand->request, LANE_MAIN);
    stream_write_text(lane, text);
    stream_close(lane);
}
