#include "confined/tools/browser/download_copy.h"

#include "confined/link/monitor.h"
#include "confined/tools/browser/download_name.h"
#include "lib/base/file.h"
#include "lib/filetree/wire.h"
#include "lib/io/steps.h"
#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    STALL_MS = 60000
};

struct download_copy {
    const struct guest_link *guest;
    char *path, *name;
    struct steps steps; /* the calls to the monitor */
    struct monitor_room room;
    int fd; /* of ARRIVING_DOWNLOAD, a name that no download can have */
    struct stream *stream;
    struct timer *stall;
    struct tree_record record;
    size_t record_length;
    enum record_kind last; /* or 0 */
    uint64_t bytes, data_left;
    int number;
    download_copy_fn *done;
    void *context;
};

static struct channel *call_about_draft(const char *op, const char *to)
{
    return monitor_call(op, RECORD_JSON(monitor_artifact, .name = ARRIVING_DOWNLOAD, .to = to), NULL, NULL);
}

void download_copy_cancel(struct download_copy *copy)
{
    if (!copy)
        return;
    steps_cancel(&copy->steps);
    stream_abort(copy->stream);
    close_fd(&copy->fd);
    call_about_draft("artifact_remove", NULL);
    timer_destroy(copy->stall);
    record_clear(&copy->room);
    free(copy->path);
    free(copy->name);
    free(copy);
}

static void finish(struct download_copy *copy, const struct error *err)
{
    struct download_copy ended = *copy;
    struct error why = err ? *err : (struct error){0};
    download_copy_cancel(copy);
    ended.done(ended.context, ended.bytes, err ? &why : NULL);
}

/* An errnum marks a failure as the host's, and the monitor's own does not cross the mux. */
static void finish_for_host(struct download_copy *copy, const struct error *err)
{
    struct error why = err ? *err : (struct error){0};
    why.errnum = EIO;
    finish(copy, err ? &why : NULL);
}

static void publish(void *context, json_t *result, const struct error *err)
{
    struct download_copy *copy = context;
    if (result || (err && err->code != ERR_ALREADY_EXISTS)) {
        finish_for_host(copy, err);
        return;
    }
    AUTO_FREE char *name = download_name(copy->name, copy->number++),
                   *to = xasprintf(DOWNLOADS_FOLDER "/%s", name);
    steps_await_channel(&copy->steps, call_about_draft("artifact_rename", to), publish);
}

/* The tree of one file is FILE, any number of DATA, LEAVE and END. */
static int take_record(struct download_copy *copy, struct error *err)
{
    struct tree_record record = tree_record_swap(copy->record);
    bool is_in_order = !copy->last ? record.kind == RECORD_FILE
                       : copy->last == RECORD_LEAVE
                           ? record.kind == RECORD_END
                           : record.kind == RECORD_DATA || record.kind == RECORD_LEAVE;
    if (!is_in_order || record.name_length > 0)
        return fail(err, ERR_DENIED,
                    copy->last ? "the sandbox sent a broken copy" : "it is not a regular file");
    if (record.size > (uint64_t)MAX(copy->room.bytes, 0) - copy->bytes)
        return fail(err, ERR_TOO_LARGE, "%s", copy->room.beyond);
    copy->record_length = 0;
    copy->last = record.kind;
    copy->data_left = record.kind == RECORD_DATA ? record.size : 0;
    return 0;
}

static int take_input(struct download_copy *copy, struct error *err)
{
    const char *data;
    for (size_t length; copy->last != RECORD_END && (length = stream_peek(copy->stream, &data)) > 0;) {
        length = MIN(length, copy->data_left ?: sizeof(copy->record) - copy->record_length);
        if (copy->data_left && write_all(copy->fd, data, length) < 0)
            return fail_errno(err, "cannot write %s", copy->name);
        if (copy->data_left) {
            copy->data_left -= length;
            copy->bytes += length;
        } else {
            memcpy((char *)&copy->record + copy->record_length, data, length);
            copy->record_length += length;
        }
        stream_consume(copy->stream, length);
        timer_start(copy->stall, STALL_MS);
        if (copy->record_length == sizeof(copy->record) && take_record(copy, err) < 0)
            return -1;
    }
    return 0;
}

static void on_input(void *context)
{
    struct download_copy *copy = context;
    struct error err;
    if (take_input(copy, &err) < 0) {
        finish(copy, &err);
    } else if (copy->last == RECORD_END) {
        stream_abort(TAKE(copy->stream));
        publish(copy, NULL, NULL);
    } else if (stream_ended(copy->stream)) {
        const struct error *cause = stream_error(copy->stream);
        fail(&err, ERR_UNAVAILABLE, "%s", cause ? cause->message : "the copy was cut short");
        finish(copy, &err);
    }
}

static void on_stall(void *context)
{
    finish(context, FAILURE(ERR_TIMEOUT, "the copy made no progress for %d s", STALL_MS / 1000));
}

static void on_created(void *context, json_t *result, const struct error *err)
{
    struct download_copy *copy = context;
    struct error why;
    if (err || (copy->fd = monitor_take_fd(result, &why)) < 0) {
        finish_for_host(copy, err ?: &why);
        return;
    }
    copy->stream =
        mux_dial(copy->guest->mux, GUEST_FILE_REQUEST("tree_get", .path = copy->path, .user = SERVICE_USER));
    stream_watch(copy->stream, on_input, copy);
}

static void on_measured(void *context, json_t *result, const struct error *err)
{
    struct download_copy *copy = context;
    record_read(&monitor_room_record, result, &copy->room, NULL);
    call_about_draft("artifact_remove", NULL);
    steps_await_channel(&copy->steps, call_about_draft("artifact_create", NULL), on_created);
}

struct download_copy *download_copy_start(const struct guest_link *guest, const char *path, const char *name,
                                          download_copy_fn *done, void *context)
{
    struct download_copy *copy = NEW(struct download_copy);
    *copy = (struct download_copy){guest,         xstrdup(path),
                                   xstrdup(name), {copy},
                                   .fd = -1,      .stall = timer_after(STALL_MS, on_stall, copy),
                                   .done = done,  .context = context};
    steps_await_channel(&copy->steps, monitor_call("downloads_room", NULL, NULL, NULL), on_measured);
    return copy;
}
