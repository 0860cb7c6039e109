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

static void note_failure(void *context, const struct error *why)
{
    struct guest_tree_failures *answer = context;
    if (answer->failed++ < FAILURES_MAX)
        json_array_append_new(answer->failures, error_to_json(why));
}

int tree_put_work(const struct guest_file *request, json_t **result, struct error *err)
{
    if (!request->path)
        return fail(err, ERR_INVALID_ARGUMENT, "\"path\" must be a string");
    AUTO_FREE char *path = tree_sandbox_path(request->path);
    AUTO_JSON json_t *failures = request->keep_going ? json_array() : NULL;
    struct guest_tree_failures answer = {.failures = failures};
    struct tree_tally tally = {.on_failure = failures ? note_failure : NULL, .context = &answer};
    struct unpacker *unpacker = unpacker_create(path, request->name, &tally);
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    int status = 0;
    while (status == 0 && !unpacker_finished(unpacker)) {
        ssize_t got = TEMP_FAILURE_RETRY(read(WORKER_STREAM, buffer, BUFFER_SIZE));
        status = got > 0 ? unpacker_write(unpacker, buffer, (size_t)got, err)
                         : fail(err, ERR_UNAVAILABLE, "the copy was cut short");
    }
    unpacker_destroy(unpacker);
    *result = record_write(&guest_tree_failures_record, &answer);
    return status;
}

static int send_tree(struct packer *packer, struct error *err)
{
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    ssize_t length;
    while ((length = packer_read(packer, buffer, BUFFER_SIZE, err)) > 0)
        if (write_all(WORKER_STREAM, buffer, (size_t)length) < 0)
            return fail_errno(err, "the copy was cut short");
    return (int)length;
}

int tree_get_work(const struct guest_file *request, json_t **result, struct error *err)
{
    if (!request->path)
        return fail(err, ERR_INVALID_ARGUMENT, "\"path\" must be a string");
    AUTO_FREE char *path = tree_sandbox_path(request->path);
    struct tree_tally tally = {0};
    struct packer *packer;
    if (packer_create(path, &tally, &packer, err) < 0)
        return -1;
    if (request->keep_going)
        packer_keep_going(packer);
    for (const char *const *left_out = request->except; left_out && *left_out; left_out++)
        packer_leave_out(packer, *left_out);
    int status = send_tree(packer, err);
    packer_destroy(packer);
    return status;
}
