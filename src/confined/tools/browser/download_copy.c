#include "confined/tools/browser/download_copy.h"

#include "confined/tools/browser/download_name.h"
#include "lib/base/file.h"
#include "lib/filetree/tree.h"
#include "lib/filetree/wire.h"
#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    STALL_MS = 60000
};

struct download_copy {
    struct stream *stream;
    struct unpacker *unpacker;
    struct tree_tally tally;
    struct timer *stall;
    struct artifacts artifacts;
    struct download_room room;
    char *name;
    char *arrival; /* the unpacker replaces files, so it writes to a name that no download can have */
    download_copy_fn *done;
    void *context;
};

void download_copy_cancel(struct download_copy *copy)
{
    if (!copy)
        return;
    struct error ignored;
    stream_abort(copy->stream);
    unpacker_destroy(copy->unpacker);
    if (copy->arrival)
        remove_tree(AT_FDCWD, copy->arrival, &ignored);
    timer_destroy(copy->stall);
    free(copy->name);
    free(copy->arrival);
    free(copy);
}

static void finish(struct download_copy *copy, const struct error *err)
{
    struct download_copy ended = *copy;
    download_copy_cancel(copy);
    ended.done(ended.context, ended.tally.bytes, err);
}

static int publish(const struct download_copy *copy, struct error *err)
{
    if (chmod(copy->arrival, 0600) < 0)
        return fail_errno(err, "cannot write %s", copy->arrival);
    for (int number = 0;; number++) {
        AUTO_FREE char *name = download_name(copy->name, number);
        AUTO_FREE char *path = xasprintf(DOWNLOADS_FOLDER "/%s", name);
        if (artifact_publish(&copy->artifacts, copy->arrival, path, err) == 0)
            return 0;
        if (err->errnum != EEXIST)
            return -1;
    }
}

static int begin(struct download_copy *copy, char first, struct error *err)
{
    /* After a first record that is a file, the unpacker accepts no other entry. */
    if (first != RECORD_FILE)
        return fail(err, ERR_DENIED, "it is not a regular file");
    AUTO_FD int fd = artifact_begin(&copy->artifacts, DOWNLOADS_FOLDER "/.arriving", &copy->arrival, err);
    if (fd < 0)
        return -1;
    copy->unpacker = unpacker_create(copy->arrival, "file", &copy->tally);
    unpacker_withhold(copy->unpacker, S_ISVTX | S_IXUSR | S_IRWXG | S_IRWXO);
    return 0;
}

static int take_input(struct download_copy *copy, struct error *err)
{
    const char *data;
    size_t length = stream_peek(copy->stream, &data);
    if (length == 0)
        return 0;
    if ((!copy->unpacker && begin(copy, *data, err) < 0) ||
        unpacker_write(copy->unpacker, data, length, err) < 0)
        return -1;
    if (MAX(copy->tally.total_bytes, copy->tally.bytes) > (uint64_t)MAX(copy->room.bytes, 0)) {
        *err = copy->room.beyond;
        return -1;
    }
    stream_consume(copy->stream, length);
    timer_start(copy->stall, STALL_MS);
    return 0;
}

static void on_input(void *context)
{
    struct download_copy *copy = context;
    struct error err;
    if (take_input(copy, &err) < 0) {
        finish(copy, &err);
    } else if (copy->unpacker && unpacker_finished(copy->unpacker)) {
        finish(copy, publish(copy, &err) < 0 ? &err : NULL);
    } else if (stream_ended(copy->stream)) {
        const struct error *cause = stream_error(copy->stream);
        fail(&err, ERR_UNAVAILABLE, "%s", cause ? cause->message : "the copy was cut short");
        finish(copy, &err);
    }
}

static void on_stall(void *context)
{
    struct error err;
    fail(&err, ERR_TIMEOUT, "the copy made no progress for %d s", STALL_MS / 1000);
    finish(context, &err);
}

struct download_copy *download_copy_start(struct mux *guest, const char *path,
                                          const struct artifacts *artifacts, const char *name,
                                          const struct download_room *room, download_copy_fn *done,
                                          void *context)
{
    struct download_copy *copy = NEW(struct download_copy);
    *copy = (struct download_copy){
        .stream = mux_dial(guest, GUEST_FILE_REQUEST("tree_get", .path = path, .user = SERVICE_USER)),
        .stall = timer_new(on_stall, copy),
        .artifacts = *artifacts,
        .room = *room,
        .name = xstrdup(name),
        .done = done,
        .context = context,
    };
    stream_watch(copy->stream, on_input, copy);
    timer_start(copy->stall, STALL_MS);
    return copy;
}
