/* The guest's half of `hutch cp`: a tree on the main lane, in either direction. */
#include "inside/guest/files/file_requests.h"
#include "lib/base/file.h"
#include "lib/filetree/tree.h"

#include <errno.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 128 << 10,
    FAILURES_MAX = 1000,
};

static char *requested_path(json_t *request, struct error *err)
{
    AUTO_FREE char *path = json_to_bytes(json_object_get(request, "path"));
    if (!path) {
        fail(err, ERR_INVALID_ARGUMENT, "\"path\" must be a string");
        return NULL;
    }
    return tree_sandbox_path(path);
}

static int receive_tree(struct unpacker *unpacker, int stream_fd, struct error *err)
{
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    while (!unpacker_finished(unpacker)) {
        ssize_t got = TEMP_FAILURE_RETRY(read(stream_fd, buffer, BUFFER_SIZE));
        if (got <= 0)
            return fail(err, ERR_UNAVAILABLE, "the copy was cut short");
        if (unpacker_write(unpacker, buffer, (size_t)got, err) < 0)
            return -1;
    }
    return 0;
}

static void note_failure(void *answer, const struct error *why)
{
    json_t *failures = json_object_get(answer, "failures");
    if (json_array_size(failures) < FAILURES_MAX)
        json_array_append_new(failures, error_to_json(why));
    json_object_set_new(answer, "failed", json_integer(json_get_integer(answer, "failed", 0) + 1));
}

int tree_put_work(json_t *request, int stream_fd, json_t **result, struct error *err)
{
    AUTO_FREE char *path = requested_path(request, err);
    if (!path)
        return -1;
    AUTO_FREE char *name = json_to_bytes(json_object_get(request, "name"));
    struct tree_tally tally = {0};
    if (json_get_bool(request, "keep_going")) {
        tally.on_failure = note_failure;
        tally.context = *result = json_pack("{s:[]}", "failures");
    }
    struct unpacker *unpacker = unpacker_create(path, name, &tally);
    int status = receive_tree(unpacker, stream_fd, err);
    unpacker_destroy(unpacker);
    return status;
}

static int send_tree(struct packer *packer, int stream_fd, struct error *err)
{
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    ssize_t length;
    while ((length = packer_read(packer, buffer, BUFFER_SIZE, err)) > 0)
        if (write_all(stream_fd, buffer, (size_t)length) < 0)
            return fail_errno(err, "the copy was cut short");
    return (int)length;
}

int tree_get_work(json_t *request, int stream_fd, json_t **result, struct error *err)
{
    AUTO_FREE char *path = requested_path(request, err);
    struct tree_tally tally = {0};
    struct packer *packer;
    if (!path || packer_create(path, &tally, &packer, err) < 0)
        return -1;
    if (json_get_bool(request, "keep_going"))
        packer_keep_going(packer);
    AUTO_STRV char **except = json_to_strv(json_object_get(request, "except"));
    for (char **left_out = except; left_out && *left_out; left_out++)
        packer_leave_out(packer, *left_out);
    int status = send_tree(packer, stream_fd, err);
    packer_destroy(packer);
    return status;
}
