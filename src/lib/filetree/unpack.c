/*
 * Turns a hostile stream of records into files. Once the user's destination is open, every operation names
 * one component relative to a descriptor and follows no link, so nothing outside it can be reached.
 */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/draft.h"
#include "lib/filetree/path.h"
#include "lib/filetree/tree.h"
#include "lib/filetree/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    KEPT_MODE_BITS = S_ISVTX | ACCESSPERMS
};

struct folder {
    int fd;
    size_t path_length;
    struct tree_record record;
    bool created;     /* by us: only then does it take the stream's mode and time */
    mode_t shut_mode; /* to put back on a read-only folder that we opened up, or 0 */
};

struct unpacker {
    struct tree_tally *tally;
    unsigned withheld;
    char *destination, *top_name;
    struct buf path; /* of the entry at hand */
    /* The first holds the top entry, and is not part of the copy. */
    struct folder folders[1 + TREE_DEPTH_MAX];
    size_t depth;
    size_t dropping; /* how many LEAVE records end the file or folder that has failed */
    bool started, finished;

    struct draft draft;
    struct tree_record file;
    char file_name[NAME_MAX + 1];
    uint64_t file_written, data_left;

    char pending[sizeof(struct tree_record) + NAME_MAX +
                 PATH_MAX]; /* a record, its name and a link's target or a message */
    size_t pending_length;
};

static int malformed(struct error *err, const char *why)
{
    return fail(err, ERR_UNAVAILABLE, "the other side sent a broken copy: %s", why);
}

static int cannot_write(struct unpacker *self, struct error *err)
{
    return fail_errno(err, "cannot write %s", buf_text(&self->path));
}

static int in_the_way(struct unpacker *self, const char *ours, mode_t theirs, struct error *err)
{
    const char *what = S_ISDIR(theirs)   ? "a folder"
                       : S_ISLNK(theirs) ? "a link"
                       : S_ISREG(theirs) ? "a file"
                                         : "a device, socket or pipe";
    fail(err, ERR_ALREADY_EXISTS, "cannot put %s at %s, which is %s", ours, buf_text(&self->path), what);
    return error_hint(err,
                      "a copy replaces only a file or link with a file or link: choose another destination");
}

/* For a failure that concerns one entry below the top: reports it, and drops the rest of that entry. */
static int go_on(struct unpacker *self, bool has_rest, const struct error *err)
{
    if (!self->tally->on_failure || self->depth == 0)
        return -1;
    self->tally->on_failure(self->tally->context, err);
    draft_discard(&self->draft);
    self->dropping = has_rest;
    return 0;
}

/* The same for a failure of ours. A full disk or a broken stream would only fail again. */
static int go_on_if_possible(struct unpacker *self, bool has_rest, const struct error *err)
{
    bool concerns_one =
        err->code == ERR_ALREADY_EXISTS || (err->errnum && err->errnum != ENOSPC && err->errnum != EDQUOT);
    return concerns_one ? go_on(self, has_rest, err) : -1;
}

static struct folder *current(struct unpacker *self)
{
    return &self->folders[self->depth];
}

#define TIMES(record) \
    ((struct timespec[]){{.tv_nsec = UTIME_OMIT}, {(record)->mtime_seconds, (record)->mtime_nanoseconds}})

/* Some filesystems, such as FAT and network shares, keep no modes or times. The contents still count. */
static bool failed_to_keep(int result)
{
    return result < 0 && errno != EPERM && errno != EOPNOTSUPP;
}

static int set_mode_and_time(const struct unpacker *self, int fd, const struct tree_record *record)
{
    if (failed_to_keep(fchmod(fd, record->mode & KEPT_MODE_BITS & ~self->withheld)))
        return -1;
    return failed_to_keep(futimens(fd, TIMES(record))) ? -1 : 0;
}

/* Opens the folder that will hold the top entry, and settles that entry's name: "." for the folder itself. */
static int open_destination(struct unpacker *self, bool is_folder, struct error *err)
{
    const char *destination = self->destination;
    if (self->top_name && !path_is_name(self->top_name, strlen(self->top_name)))
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not the name of a file", self->top_name);
    if (!self->top_name && !is_folder)
        return malformed(err, "a file in place of a folder's contents");

    struct stat info;
    const char *slash = strrchr(destination, '/'), *last = slash ? slash + 1 : destination;
    bool named = path_is_name(last, strlen(last));
    bool exists = named && lstat(destination, &info) == 0;
    /* An earlier copy may have planted the link, so following it takes the user's word. */
    if (exists && S_ISLNK(info.st_mode) && stat(destination, &info) == 0 && S_ISDIR(info.st_mode)) {
        fail(err, ERR_ALREADY_EXISTS, "%s is a link to a folder", destination);
        return error_hint(err, "to copy into that folder, end the destination with a slash");
    }
    bool inside = !named || (exists && S_ISDIR(info.st_mode));
    buf_append(&self->path, destination, inside ? strlen(destination) : (size_t)(last - destination));
    if (!inside || !self->top_name) {
        free(self->top_name);
        self->top_name = xstrdup(inside ? "." : last);
    }

    const char *parent = self->path.length > 0 ? buf_text(&self->path) : ".";
    if (make_folders(AT_FDCWD, parent, ACCESSPERMS, err) < 0)
        return -1;
    self->folders[0].fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    self->folders[0].path_length = self->path.length;
    return self->folders[0].fd < 0 ? fail_errno(err, "cannot copy into %s", parent) : 0;
}

static int enter_folder(struct unpacker *self, const struct tree_record *record, const char *name,
                        struct error *err)
{
    if (self->depth == TREE_DEPTH_MAX)
        return fail(err, ERR_TOO_LARGE, "folders are nested more than %d deep at %s", TREE_DEPTH_MAX,
                    buf_text(&self->path));
    int parent = current(self)->fd;
    struct folder folder = {.path_length = self->path.length, .record = *record};
    folder.created =
        mkdirat(parent, name, S_IRWXU | (record->mode & (S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH))) == 0;
    if (!folder.created && errno != EEXIST)
        return cannot_write(self, err);

    struct stat info;
    folder.fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder.fd < 0 && errno == ENOTDIR && fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return in_the_way(self, "a folder", info.st_mode, err);
    if (folder.fd < 0)
        return cannot_write(self, err);
    /* A copy can be repeated over its own read-only folders. The user's destination stays as it is. */
    if (!folder.created && !streq(name, ".") && fstat(folder.fd, &info) == 0 && !(info.st_mode & S_IWUSR) &&
        fchmod(folder.fd, (info.st_mode & ALLPERMS) | S_IRWXU) == 0)
        folder.shut_mode = info.st_mode;
    self->folders[++self->depth] = folder;
    return 0;
}

static int leave_folder(struct unpacker *self)
{
    struct folder *folder = &self->folders[self->depth--];
    AUTO_FD int fd = folder->fd;
    buf_truncate(&self->path, folder->path_length);
    if (folder->created)
        return set_mode_and_time(self, fd, &folder->record);
    return folder->shut_mode ? fchmod(fd, folder->shut_mode & ALLPERMS) : 0;
}

/* Only files and links are replaced: a rename would just as well replace /dev/null. */
static int check_replaceable(struct unpacker *self, const char *name, const char *ours, struct error *err)
{
    struct stat info;
    if (current(self)->created)
        return 0;
    if (fstatat(current(self)->fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : cannot_write(self, err);
    return S_ISREG(info.st_mode) || S_ISLNK(info.st_mode) ? 0 : in_the_way(self, ours, info.st_mode, err);
}

static int begin_file(struct unpacker *self, const struct tree_record *record, const char *name,
                      struct error *err)
{
    if (check_replaceable(self, name, "a file", err) < 0)
        return -1;
    if (snprintf(self->file_name, sizeof(self->file_name), "%s", name) > NAME_MAX) {
        errno = ENAMETOOLONG;
        return cannot_write(self, err);
    }
    if (draft_open(&self->draft, current(self)->fd) < 0)
        return cannot_write(self, err);
    self->file = *record;
    self->file_written = 0;
    if (self->depth == 0)
        self->tally->total_bytes = record->size;
    return 0;
}

static int continue_file(struct unpacker *self, const struct tree_record *record, struct error *err)
{
    if (record->kind == RECORD_DATA) {
        if (self->file.size > 0 && record->size > self->file.size - self->file_written)
            return malformed(err, "a file longer than its size");
        self->data_left = record->size;
        return 0;
    }
    if (record->kind != RECORD_LEAVE)
        return malformed(err, "an unfinished file");
    if (set_mode_and_time(self, self->draft.fd, &self->file) < 0 ||
        draft_publish(&self->draft, self->file_name) < 0) {
        cannot_write(self, err);
        return go_on_if_possible(self, false, err);
    }
    self->tally->files++;
    return 0;
}

static int make_link(struct unpacker *self, const struct tree_record *record, const char *name,
                     struct error *err)
{
    AUTO_FREE char *target = xstrndup(self->pending + sizeof(*record) + record->name_length, record->size);
    if (record->size == 0 || strlen(target) != record->size)
        return malformed(err, "a link without a proper target");
    if (check_replaceable(self, name, "a link", err) < 0)
        return -1;
    int dir_fd = current(self)->fd;
    if (draft_publish_link(dir_fd, name, target) < 0 ||
        failed_to_keep(utimensat(dir_fd, name, TIMES(record), AT_SYMLINK_NOFOLLOW)))
        return cannot_write(self, err);
    self->tally->files++;
    return 0;
}

static int add_entry(struct unpacker *self, const struct tree_record *record, const char *name,
                     struct error *err)
{
    buf_truncate(&self->path, current(self)->path_length);
    if (!streq(name, "."))
        path_append(&self->path, name);
    switch (record->kind) {
    case RECORD_FOLDER:
        return enter_folder(self, record, name, err);
    case RECORD_FILE:
        return begin_file(self, record, name, err);
    case RECORD_LINK:
        return make_link(self, record, name, err);
    case RECORD_SKIPPED:
        tree_count_skipped(self->tally, buf_text(&self->path), record->mode);
        return 0;
    default:
        return malformed(err, "a record out of place");
    }
}

static int take_failure(struct unpacker *self, const struct tree_record *record, struct error *err)
{
    enum error_code code = record->mode <= ERR_UNAVAILABLE ? record->mode : ERR_UNAVAILABLE;
    fail(err, code, "%.*s", (int)record->size, self->pending + sizeof(*record) + record->name_length);
    return go_on(self, self->draft.fd >= 0, err);
}

static bool has_content(const struct tree_record *record)
{
    return record->kind == RECORD_FOLDER || record->kind == RECORD_FILE;
}

static int drop(struct unpacker *self, const struct tree_record *record)
{
    self->dropping += has_content(record);
    self->dropping -= record->kind == RECORD_LEAVE;
    self->data_left = record->kind == RECORD_DATA ? record->size : 0;
    return 0;
}

static int apply(struct unpacker *self, const struct tree_record *record, struct error *err)
{
    if (self->dropping > 0)
        return drop(self, record);
    if (record->kind == RECORD_FAILED)
        return take_failure(self, record, err);
    if (self->draft.fd >= 0)
        return continue_file(self, record, err);
    if (!self->started) {
        self->started = true;
        if (!has_content(record) || record->name_length > 0)
            return malformed(err, "it does not begin with a file or folder");
        if (open_destination(self, record->kind == RECORD_FOLDER, err) < 0)
            return -1;
        return add_entry(self, record, self->top_name, err);
    }
    if (self->depth == 0) {
        self->finished = record->kind == RECORD_END;
        return self->finished ? 0 : malformed(err, "more than one top entry");
    }
    if (record->kind == RECORD_LEAVE)
        return leave_folder(self) < 0 ? cannot_write(self, err) : 0;

    char name[NAME_MAX + 1];
    *(char *)mempcpy(name, self->pending + sizeof(*record), record->name_length) = '\0';
    if (!path_is_name(name, record->name_length))
        return malformed(err, "an entry without a proper name");
    return add_entry(self, record, name, err) < 0 ? go_on_if_possible(self, has_content(record), err) : 0;
}

/* Moves input into `pending` until that holds `wanted` bytes, and says whether it does. */
static bool gather(struct unpacker *self, size_t wanted, const char **data, const char *end)
{
    if (self->pending_length < wanted) {
        size_t length = MIN(wanted - self->pending_length, (size_t)(end - *data));
        memcpy(self->pending + self->pending_length, *data, length);
        self->pending_length += length;
        *data += length;
    }
    return self->pending_length >= wanted;
}

static int take_record(struct unpacker *self, const char **data, const char *end, struct error *err)
{
    struct tree_record record;
    if (self->finished)
        return malformed(err, "bytes after its end");
    if (!gather(self, sizeof(record), data, end))
        return 0;
    memcpy(&record, self->pending, sizeof(record));
    record = tree_record_swap(record);
    uint64_t target_length = record.kind == RECORD_LINK || record.kind == RECORD_FAILED ? record.size : 0;
    if (target_length >= PATH_MAX || record.mtime_nanoseconds >= 1000000000)
        return malformed(err, "a number out of range");
    if (!gather(self, sizeof(record) + record.name_length + target_length, data, end))
        return 0;
    self->pending_length = 0;
    return apply(self, &record, err);
}

static int take_data(struct unpacker *self, const char **data, const char *end, struct error *err)
{
    size_t length = MIN(self->data_left, (size_t)(end - *data));
    if (!self->dropping && write_all(self->draft.fd, *data, length) < 0) {
        cannot_write(self, err);
        if (go_on_if_possible(self, true, err) < 0)
            return -1;
    }
    *data += length;
    self->data_left -= length;
    self->file_written += length;
    self->tally->bytes += length;
    return 0;
}

struct unpacker *unpacker_create(const char *destination, const char *name, struct tree_tally *tally)
{
    struct unpacker *self = NEW(struct unpacker);
    self->tally = tally;
    self->destination = xstrdup(destination);
    self->top_name = name ? xstrdup(name) : NULL;
    self->folders[0].fd = self->draft.fd = -1;
    return self;
}

void unpacker_withhold(struct unpacker *unpacker, unsigned mode_bits)
{
    unpacker->withheld = mode_bits;
}

int unpacker_write(struct unpacker *unpacker, const char *data, size_t length, struct error *err)
{
    for (const char *end = data + length; data < end;)
        if ((unpacker->data_left > 0 ? take_data : take_record)(unpacker, &data, end, err) < 0)
            return -1;
    return 0;
}

bool unpacker_finished(const struct unpacker *unpacker)
{
    return unpacker->finished;
}

void unpacker_destroy(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    draft_discard(&unpacker->draft);
    while (unpacker->depth > 0)
        leave_folder(unpacker);
    close_fd(&unpacker->folders[0].fd);
    buf_clear(&unpacker->path);
    free(unpacker->destination);
    free(unpacker->top_name);
    free(unpacker);
}
