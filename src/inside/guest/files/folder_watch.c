/* Reports the changes in a folder, a line of JSON each, from a worker that lasts until its caller leaves. */
#include "inside/guest/files/entry.h"
#include "inside/guest/files/file_requests.h"
#include "lib/base/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FOLDERS_MAX = 16384, /* the kernel's allowance is shared with the host's user */
    EVENTS_SIZE = 64 << 10,
};

static const struct {
    uint32_t mask;
    const char *type;
} types[] = {
    {IN_CREATE | IN_MOVED_TO, "create"},      {IN_MODIFY, "write"}, {IN_DELETE | IN_DELETE_SELF, "remove"},
    {IN_MOVED_FROM | IN_MOVE_SELF, "rename"}, {IN_ATTRIB, "chmod"},
};

struct watcher {
    int fd, top;
    const char *root;
    bool recursive, with_entries;
    json_t *folders;       /* the path of each watch, by its number */
    uint32_t draft_cookie; /* of the last rename of a draft */
};

static int report(const struct watcher *self, const char *type, const char *path, struct error *err)
{
    const char *name = path + strlen(self->root);
    name += strspn(name, "/");
    bool exists = !streq(type, "remove") && !streq(type, "rename");
    json_t *change = RECORD_JSON(guest_change, .type = type, .name = *name ? name : ".");
    if (self->with_entries && exists)
        json_object_set_new(change, "entry", entry_describe(path));
    return worker_send_line(change, err);
}

/* What was written before the file had a name, or before its folder was watched, raised no event. */
static int report_new(const struct watcher *self, const char *path, struct error *err)
{
    struct stat info;
    if (report(self, "create", path, err) < 0)
        return -1;
    bool has_content = lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0;
    return has_content ? report(self, "write", path, err) : 0;
}

static const char *watch_key(char key[static 16], int watch)
{
    snprintf(key, 16, "%d", watch);
    return key;
}

/* Returns the watch's number, or 0 for an inner folder that is gone or closed to us. */
static int add_watch(struct watcher *self, const char *path, struct error *err)
{
    if (json_object_size(self->folders) >= FOLDERS_MAX)
        return fail(err, ERR_TOO_LARGE, "%s has over %d folders to watch", self->root, FOLDERS_MAX);
    uint32_t mask = IN_ONLYDIR | IN_EXCL_UNLINK | (self->top ? IN_DONT_FOLLOW : 0);
    FOR_EACH(type, types)
        mask |= type->mask;
    int watch = inotify_add_watch(self->fd, path, mask);
    if (watch < 0 && errno == ENOSPC)
        return fail(err, ERR_TOO_LARGE, "cannot watch %s: fs.inotify.max_user_watches is used up", path);
    if (watch < 0)
        return self->top ? 0 : fail_errno(err, "cannot watch %s", path);
    json_object_set_new(self->folders, watch_key((char[16]){0}, watch), json_bytes(path));
    return watch;
}

static int visit_old(void *self, const char *path, bool is_folder, struct error *err)
{
    return is_folder && add_watch(self, path, err) < 0 ? -1 : 0;
}

static int visit_new(void *self, const char *path, bool is_folder, struct error *err)
{
    return visit_old(self, path, is_folder, err) < 0 ? -1 : report_new(self, path, err);
}

static int add_tree(struct watcher *self, const char *path, entry_visit_fn *visit, struct error *err)
{
    if (add_watch(self, path, err) < 0)
        return -1;
    /* It may be gone already. */
    return entry_walk(path, INT64_MAX, visit, self, err) < 0 && err->code == ERR_TOO_LARGE ? -1 : 0;
}

static void forget_tree(struct watcher *self, const char *path)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(self->folders, next, key, value) {
        AUTO_FREE char *folder = json_to_bytes(value);
        if (path_is_within(folder, path)) {
            inotify_rm_watch(self->fd, (int)strtol(key, NULL, 10));
            json_object_del(self->folders, key);
        }
    }
}

/* We replace a file by way of a draft. While that has no name, the kernel calls it "#INODE". */
static bool is_draft(const struct inotify_event *event)
{
    const char *name = event->len > 0 ? event->name : "";
    return after_prefix(name, ".hutch-") || ((event->mask & (IN_MODIFY | IN_ATTRIB)) && *name == '#' &&
                                             name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static int handle(struct watcher *self, const struct inotify_event *event, struct error *err)
{
    if (event->mask & IN_Q_OVERFLOW)
        return fail(err, ERR_TOO_LARGE, "%s changed faster than its events were read", self->root);
    char key[16];
    AUTO_FREE char *folder = json_to_bytes(json_object_get(self->folders, watch_key(key, event->wd)));
    if (event->mask & IN_IGNORED)
        json_object_del(self->folders, key);
    if (is_draft(event) && (event->mask & IN_MOVED_FROM))
        self->draft_cookie = event->cookie;
    /* An inner folder's own events come from its parent too. */
    if (!folder || is_draft(event) || (event->len == 0 && event->wd != self->top))
        return 0;
    AUTO_FREE char *path = event->len > 0 ? entry_path(folder, event->name) : xstrdup(folder);
    if ((event->mask & IN_MOVED_TO) && event->cookie == self->draft_cookie)
        return report(self, "write", path, err);
    FOR_EACH(type, types)
        if ((event->mask & type->mask) &&
            (event->mask & IN_CREATE ? report_new(self, path, err) : report(self, type->type, path, err)) < 0)
            return -1;
    if (!self->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (event->mask & IN_MOVED_FROM)
        forget_tree(self, path);
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return add_tree(self, path, event->mask & IN_CREATE ? visit_new : visit_old, err);
    return 0;
}

static int follow(struct watcher *self, struct error *err)
{
    AUTO_FREE char *events = xmalloc(EVENTS_SIZE);
    struct pollfd ready[] = {{self->fd, POLLIN}, {WORKER_STREAM}};
    while (TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), -1)) > 0 && !ready[1].revents) {
        ssize_t size = TEMP_FAILURE_RETRY(read(self->fd, events, EVENTS_SIZE));
        if (size < 0)
            return fail_errno(err, "cannot watch %s", self->root);
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            if (handle(self, event, err) < 0)
                return -1;
            at += sizeof(*event) + event->len;
        }
    }
    return 0;
}

int folder_watch_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *root = filesystem_path(request->path);
    AUTO_JSON json_t *folders = json_object();
    AUTO_FD int fd = inotify_init1(IN_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot watch %s", root);
    struct watcher self = {fd, .root = root, request->recursive, request->entries, folders};
    if ((self.top = add_watch(&self, root, err)) < 0 ||
        (self.recursive && entry_walk(root, INT64_MAX, visit_old, &self, err) < 0) ||
        worker_send_line(RECORD_JSON(guest_change, .type = "start"), err) < 0)
        return -1;
    return follow(&self, err);
}
