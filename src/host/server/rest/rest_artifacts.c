/* A sandbox's artifacts, which are the only files of the host that callers can read. */
#include "host/sandbox/store.h"
#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "host/server/rest/rest.h"
#include "lib/base/file.h"
#include "lib/base/timespec.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ENTRIES_MAX = 50000,
    DEPTH_MAX = 8,
    READ_SIZE = 64 << 10,
};

/* That of the last sandbox which had the name and left any. */
static char *find_orphaned_folder(const char *name, const char *state_root)
{
    char *last = NULL;
    for (struct config config = {.artifacts = 1};; config.artifacts++) {
        AUTO_FREE char *folder = store_artifacts_dir(&(struct site){name, state_root, .settings = &config});
        if (access(folder, F_OK) < 0)
            return last ?: TAKE(folder);
        free(last);
        last = TAKE(folder);
    }
}

/*
 * Artifacts outlive their sandbox, and the policy cannot judge a sandbox that is gone. So only a trusted
 * caller sees those, or any that are older than the sandbox which now has the folder.
 */
static char *find_folder(const json_t *arguments, int64_t *since, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    const char *name = json_get_string(arguments, "name", "");
    if (site_read(&site, name, err) == 0) {
        *since = server.is_trusted ? 0 : site.settings->created * 1000;
        return store_artifacts_dir(&site);
    }
    *since = 0;
    const char *root = server.is_trusted && err->code == ERR_NOT_FOUND ? store_root(err) : NULL;
    return root ? find_orphaned_folder(name, root) : NULL;
}

static bool is_shown(const struct stat *info, int64_t since)
{
    return S_ISREG(info->st_mode) && timespec_ms(info->st_mtim) >= since;
}

struct listing {
    json_t *files;
    int64_t since;
    size_t seen;
};

/* By descriptors, as the keeper could put a link in the place of a folder that we have looked at. */
// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static void list_folder(struct listing *listing, int dir_fd, const char *prefix, int depth)
{
    AUTO_STRV char **names = NULL;
    list_names(dir_fd, ".", &names);
    for (char **name = names; *name; name++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", prefix, depth ? "/" : "", *name);
        bool is_listed = **name != '.' && ++listing->seen <= ENTRIES_MAX;
        AUTO_FD int fd = is_listed ? openat(dir_fd, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
        struct stat info;
        if (fd < 0 || fstat(fd, &info) < 0)
            continue;
        if (S_ISDIR(info.st_mode) && depth < DEPTH_MAX)
            list_folder(listing, fd, path, depth + 1);
        else if (is_shown(&info, listing->since))
            json_array_append_new(listing->files, json_pack("{s:o, s:I, s:I}", "path", json_bytes(path),
                                                            "size", (json_int_t)info.st_size, "modified",
                                                            (json_int_t)timespec_ms(info.st_mtim)));
    }
}

void rest_artifacts(struct exchange *exchange, json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *files = json_array();
    struct listing listing = {files};
    AUTO_FREE char *folder = find_folder(arguments, &listing.since, &err);
    AUTO_FD int dir_fd = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (dir_fd >= 0)
        list_folder(&listing, dir_fd, "", 0);
    if (listing.seen > ENTRIES_MAX)
        fail(&err, ERR_TOO_LARGE, "there are over %d artifacts, which is too many to list", ENTRIES_MAX);
    reply_result(exchange, files, !folder || listing.seen > ENTRIES_MAX ? &err : NULL);
}

static int open_artifact(const json_t *arguments, struct error *err)
{
    int64_t since;
    AUTO_FREE char *folder = find_folder(arguments, &since, err);
    if (!folder)
        return -1;
    AUTO_FREE char *path = json_to_bytes(json_object_get(arguments, "path"));
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int fd = dir_fd < 0 ? -1 : (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR && errno != EXDEV && errno != ELOOP)
        return fail_errno(err, "cannot read the artifact \"%.200s\"", path);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || !is_shown(&info, since))
        return fail(err, ERR_NOT_FOUND, "there is no artifact \"%.200s\"", path);
    return take_fd(&fd);
}

struct sender {
    int fd;
    struct stream *response;
};

/* The loop cannot wait for a regular file, which is always ready. One read a turn keeps it fair. */
static void send_more(void *context)
{
    struct sender *self = context;
    if (stream_room(self->response) == 0 && !stream_gone(self->response))
        return;
    AUTO_FREE char *buffer = xmalloc(READ_SIZE);
    ssize_t got = stream_gone(self->response) ? -1 : TEMP_FAILURE_RETRY(read(self->fd, buffer, READ_SIZE));
    if (got > 0) {
        stream_write(self->response, buffer, (size_t)got);
        stream_wake(self->response);
        return;
    }
    (got == 0 ? stream_close : stream_abort)(self->response);
    close(self->fd);
    free(self);
}

void rest_artifact(struct exchange *exchange, json_t *arguments)
{
    struct error err;
    int fd = open_artifact(arguments, &err);
    if (fd < 0) {
        reply_error(exchange, &err);
        return;
    }
    AUTO_HEAD struct http_head head = reply_head(200, OCTET_STREAM);
    http_add(&head, "Content-Disposition", "attachment");
    struct sender *self = NEW(struct sender);
    *self = (struct sender){fd, exchange_begin(exchange, &head)};
    stream_watch(self->response, send_more, self);
}
