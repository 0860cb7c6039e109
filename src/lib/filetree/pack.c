/* Walks a tree by descriptors, and turns it into records. The tree may change meanwhile. */
#include "lib/base/text.h"
#include "lib/filetree/path.h"
#include "lib/filetree/tree.h"
#include "lib/filetree/wire.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct tree_record) + NAME_MAX + PATH_MAX <= TREE_BUFFER_MIN, "any record fits");

struct packer {
    struct tree_tally *tally;
    struct buf path; /* of the entry at hand */
    struct {
        DIR *entries;
        size_t path_length;
    } folders[TREE_DEPTH_MAX];
    size_t depth;
    int file; /* being read, or -1 */
    uint64_t file_size, file_sent;
    struct stat top;
    json_t *left_out; /* an object with paths as its keys, or NULL */
    bool keeps_going, started, ended;
    char *out; /* where the next record goes, during packer_read() */
};

static void emit(struct packer *packer, struct tree_record record)
{
    record = tree_record_swap(record);
    packer->out = mempcpy(packer->out, &record, sizeof(record));
}

static void emit_entry(struct packer *packer, enum record_kind kind, const char *name,
                       const struct stat *info, uint64_t size)
{
    size_t length = strlen(name);
    emit(packer,
         (struct tree_record){kind, length, info->st_mode, info->st_mtim.tv_nsec, info->st_mtime, size});
    packer->out = mempcpy(packer->out, name, length);
}

static bool can_be_opened(const struct stat *info)
{
    return S_ISREG(info->st_mode) || S_ISDIR(info->st_mode);
}

static int cannot_read(struct packer *packer, struct error *err)
{
    return fail_errno(err, "cannot read %s", buf_text(&packer->path));
}

static int changed(struct packer *packer, struct error *err)
{
    fail(err, ERR_UNAVAILABLE, "%s changed while it was being read", buf_text(&packer->path));
    return error_hint(err, "copy it again once nothing is writing to it");
}

/* Makes a file or folder the current one. O_NONBLOCK is for a FIFO that has just taken its place. */
static int open_entry(struct packer *packer, int dir_fd, const char *name, int flags, struct stat *info,
                      struct error *err)
{
    AUTO_FD int fd = openat(dir_fd, name, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, info) < 0)
        return cannot_read(packer, err);
    if (!can_be_opened(info))
        return changed(packer, err);
    if (S_ISREG(info->st_mode)) {
        packer->file = take_fd(&fd);
        packer->file_size = (uint64_t)info->st_size;
        packer->file_sent = 0;
        return 0;
    }
    if (packer->depth == TREE_DEPTH_MAX)
        return fail(err, ERR_TOO_LARGE, "folders are nested more than %d deep at %s", TREE_DEPTH_MAX,
                    buf_text(&packer->path));
    DIR *entries = fdopendir(fd);
    if (!entries)
        return cannot_read(packer, err);
    take_fd(&fd);
    packer->folders[packer->depth].entries = entries;
    packer->folders[packer->depth++].path_length = packer->path.length;
    return 0;
}

static void emit_opened(struct packer *packer, const char *name, const struct stat *info)
{
    if (S_ISDIR(info->st_mode))
        emit_entry(packer, RECORD_FOLDER, name, info, 0);
    else
        emit_entry(packer, RECORD_FILE, name, info, packer->file_size);
}

static int pack_link(struct packer *packer, int dir_fd, const char *name, const struct stat *info,
                     struct error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(dir_fd, name, target, sizeof(target));
    if (length < 0)
        return cannot_read(packer, err);
    emit_entry(packer, RECORD_LINK, name, info, (uint64_t)length);
    packer->out = mempcpy(packer->out, target, (size_t)length);
    packer->tally->files++;
    return 0;
}

static void pack_skipped(struct packer *packer, const char *name, mode_t mode)
{
    emit_entry(packer, RECORD_SKIPPED, name, &(struct stat){.st_mode = mode}, 0);
    tree_count_skipped(packer->tally, buf_text(&packer->path), mode);
}

static int pack_entry(struct packer *packer, int dir_fd, const char *name, struct error *err)
{
    struct stat info;
    if (strlen(name) > NAME_MAX) /* FUSE and NTFS allow it */
        return fail(err, ERR_TOO_LARGE, "a name is over %d bytes: %s", NAME_MAX, buf_text(&packer->path));
    if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_read(packer, err);
    if (S_ISLNK(info.st_mode))
        return pack_link(packer, dir_fd, name, &info, err);
    if (!can_be_opened(&info))
        pack_skipped(packer, name, info.st_mode);
    else if (open_entry(packer, dir_fd, name, O_NOFOLLOW, &info, err) == 0)
        emit_opened(packer, name, &info);
    else
        return -1;
    return 0;
}

/* Puts `err` into the stream in place of an entry, if the copy is to go on. */
static int pack_failure(struct packer *packer, const struct error *err)
{
    if (!packer->keeps_going || packer->depth == 0)
        return -1;
    size_t length = strlen(err->message);
    emit(packer, (struct tree_record){.kind = RECORD_FAILED, .mode = err->code, .size = length});
    packer->out = mempcpy(packer->out, err->message, length);
    return 0;
}

static int continue_folder(struct packer *packer, struct error *err)
{
    DIR *entries = packer->folders[packer->depth - 1].entries;
    buf_truncate(&packer->path, packer->folders[packer->depth - 1].path_length);
    errno = 0;
    const struct dirent *entry = readdir(entries);
    if (!entry && errno && cannot_read(packer, err) < 0 && pack_failure(packer, err) < 0)
        return -1;
    if (!entry) {
        closedir(entries);
        packer->depth--;
        emit(packer, (struct tree_record){.kind = RECORD_LEAVE});
    } else if (path_is_name(entry->d_name, strlen(entry->d_name))) {
        path_append(&packer->path, entry->d_name);
        if (json_object_get(packer->left_out, buf_text(&packer->path)) ||
            pack_entry(packer, dirfd(entries), entry->d_name, err) == 0)
            return 0;
        if (err->errnum != ENOENT)
            return pack_failure(packer, err);
        pack_skipped(packer, entry->d_name, 0);
    }
    return 0;
}

static int continue_file(struct packer *packer, size_t room, struct error *err)
{
    uint64_t left = packer->file_size ? packer->file_size - packer->file_sent : UINT64_MAX;
    size_t wanted = MIN(room - sizeof(struct tree_record), left);
    ssize_t got = 0;
    if (wanted > 0)
        got = TEMP_FAILURE_RETRY(read(packer->file, packer->out + sizeof(struct tree_record), wanted));
    if (got > 0) {
        emit(packer, (struct tree_record){.kind = RECORD_DATA, .size = (uint64_t)got});
        packer->out += got;
        packer->file_sent += (uint64_t)got;
        packer->tally->bytes += (uint64_t)got;
        return 0;
    }
    /* Files in /sys hold less than they claim, but unlike a file that was cut, they go on claiming it. */
    struct stat info;
    int status = got < 0 ? cannot_read(packer, err) : 0;
    if (status == 0 && packer->file_sent < packer->file_size &&
        (fstat(packer->file, &info) < 0 || (uint64_t)info.st_size != packer->file_size))
        status = changed(packer, err);
    if (status < 0 && pack_failure(packer, err) < 0)
        return -1;
    close_fd(&packer->file);
    packer->tally->files += status == 0;
    emit(packer, (struct tree_record){.kind = RECORD_LEAVE});
    return 0;
}

static int open_source(struct packer *packer, const char *source, struct error *err)
{
    if (stat(source, &packer->top) < 0)
        return cannot_read(packer, err);
    if (!can_be_opened(&packer->top)) {
        fail(err, ERR_INVALID_ARGUMENT, "%s is neither a file nor a folder", source);
        return error_hint(err, "send a stream through a command: hutch exec NAME -- sh -c 'cat > FILE'");
    }
    return open_entry(packer, AT_FDCWD, source, 0, &packer->top, err);
}

int packer_create(const char *source, struct tree_tally *tally, struct packer **packer, struct error *err)
{
    struct packer *self = NEW(struct packer);
    self->tally = tally;
    self->file = -1;
    buf_append_text(&self->path, source);
    if (open_source(self, source, err) < 0) {
        packer_destroy(self);
        return -1;
    }
    tally->total_bytes = self->file_size;
    *packer = self;
    return 0;
}

void packer_keep_going(struct packer *packer)
{
    packer->keeps_going = true;
}

void packer_leave_out(struct packer *packer, const char *path)
{
    packer->left_out = packer->left_out ?: json_object();
    json_object_set_new_nocheck(packer->left_out, path, json_true());
}

ssize_t packer_read(struct packer *packer, char *buffer, size_t capacity, struct error *err)
{
    assert(capacity >= TREE_BUFFER_MIN);
    packer->out = buffer;
    for (size_t room = capacity; !packer->ended && room >= TREE_BUFFER_MIN;) {
        int result = 0;
        if (!packer->started) {
            emit_opened(packer, "", &packer->top);
            packer->started = true;
        } else if (packer->file >= 0) {
            result = continue_file(packer, room, err);
        } else if (packer->depth > 0) {
            result = continue_folder(packer, err);
        } else {
            emit(packer, (struct tree_record){.kind = RECORD_END});
            packer->ended = true;
        }
        if (result < 0)
            return -1;
        room = capacity - (size_t)(packer->out - buffer);
    }
    return packer->out - buffer;
}

void packer_destroy(struct packer *packer)
{
    if (!packer)
        return;
    while (packer->depth > 0)
        closedir(packer->folders[--packer->depth].entries);
    close_fd(&packer->file);
    buf_clear(&packer->path);
    json_decref(packer->left_out);
    free(packer);
}
