#include "computer/download_copy.h"

#include "base/file.h"
#include "base/inside.h"
#include "computer/download_name.h"
#include "tree/record.h"
#include "tree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    STALL_MS = 60000,
    GIB_MAX = 64
};

struct download_copy {
    struct stream *stream;
    struct unpacker *unpacker;
    struct tree_tally tally;
    struct timer *stall;
    bool begun;
    char *folder, *name;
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
    remove_tree(AT_FDCWD, copy->arrival, &ignored);
    timer_destroy(copy->stall);
    free(copy->folder);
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
        AUTO_FREE char *path = xasprintf("%s/%s", copy->folder, name);
        if (renameat2(AT_FDCWD, copy->arrival, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return fail_errno(err, "cannot write %s", path);
    }
}

static int take_input(struct download_copy *copy, struct error *err)
{
    const char *data;
    size_t length = stream_peek(copy->stream, &data);
    if (length == 0)
        return 0;
    /* After a first record that is a file, the unpacker accepts no other entry. */
    if (!copy->begun && *data != RECORD_FILE)
        return fail(err, ERR_DENIED, "it is not a regular file");
    if (!copy->begun && make_folders(AT_FDCWD, copy->folder, 0700, err) < 0)
        return -1;
    copy->begun = true;
    if (unpacker_write(copy->unpacker, data, length, err) < 0)
        return -1;
    if (copy->tally.total_bytes >> 30 >= GIB_MAX || copy->tally.bytes >> 30 >= GIB_MAX)
        return fail(err, ERR_TOO_LARGE, "it is not under %d GiB", GIB_MAX);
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
    } else if (unpacker_finished(copy->unpacker)) {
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

struct download_copy *download_copy_start(struct mux *guest, const char *path, const char *folder,
                                          const char *name, download_copy_fn *done, void *context)
{
    struct download_copy *copy = NEW(struct download_copy);
    *copy = (struct download_copy){
        .stream =
            mux_dial(guest, json_pack("{ss ss ss}", "op", "tree_get", "path", path, "user", SERVICE_USER)),
        .stall = timer_new(on_stall, copy),
        .folder = xstrdup(folder),
        .name = xstrdup(name),
        .arrival = xasprintf("%s/.arriving", folder),
        .done = done,
        .context = context,
    };
    copy->unpacker = unpacker_create(copy->arrival, "file", &copy->tally);
    unpacker_withhold(copy->unpacker, S_ISVTX | S_IXUSR | S_IRWXG | S_IRWXO);
    stream_watch(copy->stream, on_input, copy);
    timer_start(copy->stall, STALL_MS);
    return copy;
}
