#include "confined/keeper/services/profile_file.h"

#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#include <string.h>

struct profile_file *profile_file_create(const struct guest_link *guest, const char *profile,
                                         const char *name, profile_file_fn *done)
{
    struct profile_file *file = NEW(struct profile_file);
    *file = (struct profile_file){.guest = guest, .path = xasprintf("%s/%s", profile, name), .done = done};
    return file;
}

void profile_file_cancel(struct profile_file *file)
{
    if (!file)
        return;
    cdp_cancel(file->call);
    channel_cancel(file->request);
    stream_abort(file->input);
    buf_clear(&file->text);
    free(file->path);
    free(file);
}

void profile_file_finish(void *context, json_t *result, const struct error *err)
{
    struct profile_file *file = context;
    profile_file_fn *done = file->done;
    file->call = NULL;
    file->request = NULL;
    profile_file_cancel(file);
    done(err);
}

static void on_input(void *context)
{
    struct profile_file *file = context;
    const char *data;
    size_t length = stream_peek(file->input, &data);
    if (length > 0)
        buf_append(&file->text, data, length);
    stream_consume(file->input, length);
    const struct error *cause = stream_error(file->input);
    struct error err;
    if (file->text.length > PROFILE_FILE_MAX) {
        fail(&err, ERR_TOO_LARGE, "%s is over %d MiB", file->path, PROFILE_FILE_MAX >> 20);
        profile_file_finish(file, NULL, &err);
    } else if (cause && cause->code != ERR_NOT_FOUND) {
        err = *cause;
        profile_file_finish(file, NULL, &err);
    } else if (stream_ended(file->input)) {
        stream_abort(TAKE(file->input));
        file->next(file);
    }
}

void profile_file_read(struct profile_file *file, profile_file_step *next)
{
    file->next = next;
    file->input =
        mux_dial(file->guest->mux, GUEST_FILE_REQUEST("file_read", .user = SERVICE_USER, .path = file->path,
                                                      .limit = PROFILE_FILE_MAX + 1, .size = -1));
    stream_watch(file->input, on_input, file);
}

void profile_file_write(struct profile_file *file, const json_t *content)
{
    AUTO_FREE char *text = json_dumps(content, JSON_COMPACT);
    file->request = mux_call(file->guest->mux,
                             GUEST_FILE_REQUEST("file_write", .user = SERVICE_USER, .path = file->path,
                                                .size = (int64_t)strlen(text)),
                             PROFILE_STEP_MS, profile_file_finish, file);
    struct stream *lane = channel_lane(file->request, LANE_MAIN);
    stream_write_text(lane, text);
    stream_close(lane);
}
