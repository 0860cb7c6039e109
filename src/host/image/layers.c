/*
 * A child with the image's ids forks a worker for each missing layer, then moves the results into place from
 * the lowest up. A layer's folder is named by its diff id. But a tar that leaves out parent folders takes
 * their owners and modes from the layers below, so its folder is named by the chain id, which covers those.
 */
#include "host/image/layers.h"

#include "host/catalog/catalog.h"
#include "host/cmdline/progress.h"
#include "host/image/extract.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    WORKERS_MAX = 8,
    REDRAW_NS = 100 * 1000 * 1000
};

struct task {
    struct layer layer;
    char chain_id[DIGEST_SIZE];
    char folder[DIGEST_SIZE]; /* the digest that it is stored under; empty while it is missing */
    bool hides_all;           /* its root is opaque, which overlayfs would not honour */
    bool failed;
    struct error failure;
    pid_t worker;
    _Atomic uint64_t position;
};

/* In memory that the child and its workers share with us. */
struct unpacking {
    const struct image_store *store;
    const struct ids *ids;
    int layers_fd, stage_fd; /* the stage has a folder N and a file N.implied for each task */
    char *stage;
    uint64_t bytes; /* of the missing layers */
    size_t count;
    struct task tasks[CATALOG_LAYERS_MAX];
};

/* Unlike OCI's, the lowest is not the diff id, or an image with that layer higher up would find its folder.
 */
static void compute_chain_id(struct unpacking *job, size_t index)
{
    struct task *task = &job->tasks[index];
    AUTO_FREE char *text = xasprintf("%s %s", index > 0 ? task[-1].chain_id : "", task->layer.diff_id);
    digest_of_text(text, task->chain_id);
}

static int check_diff_id(struct layer *layer, const char *actual, struct error *err)
{
    if (*layer->diff_id && !streq(layer->diff_id, actual))
        return fail(err, ERR_INVALID_ARGUMENT, "its tar has the digest %s, but the configuration says %s",
                    actual, layer->diff_id);
    memcpy(layer->diff_id, actual, DIGEST_SIZE);
    return 0;
}

static int blame(const struct unpacking *job, size_t index, struct error *err)
{
    return job->count > 1 ? error_prefix(err, "layer %zu of %zu", index + 1, job->count) : -1;
}

/* Finds the layers that the store has already. */
static int survey(struct unpacking *job, struct error *err)
{
    for (size_t i = 0; i < job->count; i++) {
        struct task *task = &job->tasks[i];
        int64_t size = 0;
        AUTO_FD int fd = blob_open(job->store, task->layer.blob, &size, err);
        if (fd < 0 || (compression_of(fd) == COMPRESSION_NONE &&
                       check_diff_id(&task->layer, task->layer.blob, err) < 0))
            return blame(job, i, err);
        compute_chain_id(job, i);
        const char *const candidates[] = {task->layer.diff_id, task->chain_id};
        FOR_EACH(digest, candidates)
            if (*task->layer.diff_id && faccessat(job->layers_fd, digest_hex(*digest), F_OK, 0) == 0)
                memcpy(task->folder, *digest, DIGEST_SIZE);
        job->bytes += *task->folder ? 0 : (uint64_t)size;
    }
    return 0;
}

static int unpack_one(struct unpacking *job, size_t index, struct error *err)
{
    struct task *task = &job->tasks[index];
    AUTO_FREE char *name = xasprintf("%zu", index), *list = xasprintf("%zu.implied", index);
    AUTO_FD int fd = blob_open(job->store, task->layer.blob, NULL, err);
    if (fd < 0 || make_folders(job->stage_fd, name, 0700, err) < 0)
        return -1;
    AUTO_FD int root_fd = openat(job->stage_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return fail_errno(err, "cannot open a new layer");
    bool compressed = compression_of(fd) != COMPRESSION_NONE; /* else survey() has checked it */
    AUTO_TAR struct tar_reader *reader = tar_open(fd, compressed, &task->position, err);
    AUTO_BUF struct buf implied = {0};
    char actual[DIGEST_SIZE];
    if (!reader || extract_layer(reader, root_fd, job->ids, &implied, err) < 0 ||
        tar_finish(reader, actual, err) < 0 || (compressed && check_diff_id(&task->layer, actual, err) < 0))
        return -1;
    return file_replace(job->stage_fd, list, implied.data, implied.length, false, err);
}

static int start_worker(struct unpacking *job, size_t index, struct error *err)
{
    struct task *task = &job->tasks[index];
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return fail_errno(err, "cannot start a process");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        task->failed = getppid() != parent || unpack_one(job, index, &task->failure) < 0;
        _exit(EXIT_SUCCESS);
    }
    task->worker = pid;
    return 0;
}

/* Waits for any worker to end, and draws the progress meanwhile. */
static int await_worker(struct unpacking *job, struct progress *progress, struct error *err)
{
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, NULL);
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) == 0) {
        uint64_t done = 0;
        for (size_t i = 0; i < job->count; i++)
            done += job->tasks[i].position;
        progress_show(progress, done, job->bytes);
        sigtimedwait(&ended, NULL, &(struct timespec){.tv_nsec = REDRAW_NS});
    }
    if (pid < 0)
        return fail_errno(err, "cannot wait for a process");
    for (size_t i = 0; i < job->count; i++) {
        struct task *task = &job->tasks[i];
        if (task->worker != pid)
            continue;
        task->worker = 0;
        if (status != 0) {
            AUTO_FREE char *how = describe_wait_status(status);
            fail(&task->failure, ERR_INTERNAL, "the process that unpacked it %s", how);
        }
        if (status != 0 || task->failed) {
            *err = task->failure;
            return blame(job, i, err);
        }
    }
    return 0;
}

static int run_workers(struct unpacking *job, struct error *err)
{
    cpu_set_t cpus;
    int most =
        sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? MIN(CPU_COUNT(&cpus), WORKERS_MAX) : WORKERS_MAX;
    struct progress progress;
    progress_init(&progress);
    int result = 0, running = 0;
    for (size_t next = 0; result == 0 && (next < job->count || running > 0);) {
        if (next == job->count || running == most) {
            result = await_worker(job, &progress, err);
            running--;
        } else if (!*job->tasks[next++].folder) {
            result = start_worker(job, next - 1, err);
            running++;
        }
    }
    progress_clear(&progress);
    for (size_t i = 0; i < job->count; i++)
        if (job->tasks[i].worker > 0 && kill(job->tasks[i].worker, SIGKILL) == 0)
            waitpid(job->tasks[i].worker, NULL, 0);
    return result;
}

static int publish(struct unpacking *job, size_t index, const int *lower_fds, struct error *err)
{
    struct task *task = &job->tasks[index];
    AUTO_FREE char *name = xasprintf("%zu", index), *list = xasprintf("%zu.implied", index);
    AUTO_BUF struct buf implied = {0};
    AUTO_FD int root_fd = openat(job->stage_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return fail_errno(err, "cannot open a new layer");
    if (file_read(job->stage_fd, list, SIZE_MAX - 1, &implied, err) < 0 ||
        extract_inherit(root_fd, &implied, lower_fds, index, err) < 0)
        return -1;
    memcpy(task->folder, implied.length > 0 ? task->chain_id : task->layer.diff_id, DIGEST_SIZE);
    /* Another command may have been quicker. */
    if (renameat2(job->stage_fd, name, job->layers_fd, digest_hex(task->folder), RENAME_NOREPLACE) < 0 &&
        errno != EEXIST)
        return fail_errno(err, "cannot store a layer");
    return 0;
}

static int publish_all(struct unpacking *job, struct error *err)
{
    int fds[CATALOG_LAYERS_MAX] = {0}; /* they close as the child ends */
    for (size_t i = 0; i < job->count; i++) {
        struct task *task = &job->tasks[i];
        compute_chain_id(job, i);
        if (!*task->folder && publish(job, i, fds, err) < 0)
            return blame(job, i, err);
        fds[i] = openat(job->layers_fd, digest_hex(task->folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fds[i] < 0)
            return fail_errno(err, "cannot open the layer %s", task->folder);
        task->hides_all = fgetxattr(fds[i], OPAQUE_ATTRIBUTE, NULL, 0) > 0;
    }
    return 0;
}

static int unpack_in_child(void *context, struct error *err)
{
    struct unpacking *job = context;
    int result = run_workers(job, err);
    /* A folder that has its name is trusted, so its files reach the disk first. */
    if (result == 0 && job->bytes > 0)
        result = image_store_flush(job->store, err);
    if (result == 0)
        result = publish_all(job, err);
    remove_tree(AT_FDCWD, job->stage, IGNORE_ERROR);
    return result;
}

/* Overlayfs refuses a folder that comes twice. Its upper place hides all that its lower one would show. */
static json_t *list_folders(const struct unpacking *job)
{
    json_t *folders = json_array();
    for (size_t i = job->count; i-- > 0;) {
        bool repeated = false;
        for (size_t above = i + 1; above < job->count; above++)
            repeated |= streq(job->tasks[above].folder, job->tasks[i].folder);
        if (!repeated)
            json_array_insert_new(folders, 0, json_string(digest_hex(job->tasks[i].folder)));
        if (job->tasks[i].hides_all)
            break;
    }
    return folders;
}

static int unpack_all(struct unpacking *job, struct error *err)
{
    AUTO_FREE char *ids = ids_name(job->ids);
    AUTO_FREE char *path = xasprintf("%s/" CATALOG_FOLDER "/layers/%s", job->store->state_root, ids);
    /* The stage is not under tmp/, so that its place says whose ids it takes to delete it. */
    AUTO_FREE char *stage = job->stage = xasprintf("%s/stage-XXXXXX", path);
    if (make_folders(AT_FDCWD, path, 0755, err) < 0)
        return -1;
    AUTO_FD int layers_fd = job->layers_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int stage_fd = job->stage_fd =
        mkdtemp(stage) ? open(stage, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (layers_fd < 0 || stage_fd < 0)
        return fail_errno(err, "cannot create a folder in %s", path);
    return survey(job, err) < 0 ? -1 : ids_run(job->ids, unpack_in_child, job, err);
}

int layers_unpack(const struct image_store *store, const struct ids *ids, struct layer *layers, size_t count,
                  json_t **folders, struct error *err)
{
    struct unpacking *job =
        mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        return fail_errno(err, "cannot allocate shared memory");
    job->store = store;
    job->ids = ids;
    job->count = count;
    for (size_t i = 0; i < count; i++)
        job->tasks[i].layer = layers[i];
    int result = unpack_all(job, err);
    for (size_t i = 0; result == 0 && i < count; i++)
        layers[i] = job->tasks[i].layer;
    if (result == 0)
        *folders = list_folders(job);
    munmap(job, sizeof(*job));
    return result;
}
