/* `hutch fork`: a new sandbox with another's configuration, and a copy of the files that it has of its own.
 */
#include "host/cmdline/starting.h"
#include "host/image/extract.h"
#include "host/image/freeze.h"
#include "host/image/verbs.h"
#include "host/image/walk.h"
#include "host/placement/local.h"
#include "host/sandbox/kits.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

struct forking {
    struct site *source;
    const struct site *copy;
    struct ids ids;
};

struct copy {
    const struct ids *ids;
    int local_fd;
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
};

/* The first prefix that fits decides. overlayfs's other notes are about the source's own mount. */
static const struct {
    const char *prefix;
    bool copied;
} attributes[] = {
    {OPAQUE_ATTRIBUTE, true}, {"user.overlay.overlay.", true}, {"user.overlay.", false},
    {"user.", true},          {"system.posix_acl_", true},     {"security.capability", true},
};

static bool is_copied(const char *attribute)
{
    FOR_EACH(rule, attributes)
        if (after_prefix(attribute, rule->prefix))
            return rule->copied;
    return false;
}

static int copy_attributes(struct copy *copy, int from_fd, int to_fd, struct error *err)
{
    ssize_t size = flistxattr(from_fd, copy->names, sizeof(copy->names));
    if (size < 0)
        return errno == ENOTSUP ? 0 : fail_errno(err, "cannot list its extended attributes");
    for (const char *name = copy->names; name < copy->names + size; name += strlen(name) + 1) {
        if (!is_copied(name))
            continue;
        ssize_t length = fgetxattr(from_fd, name, copy->value, sizeof(copy->value));
        if (length < 0 || fsetxattr(to_fd, name, copy->value, (size_t)length, 0) < 0)
            return fail_errno(err, "cannot copy its attribute %s", name);
    }
    return 0;
}

/* The owner comes first, as changing it clears setuid bits and capabilities. `fd` is the copy, or -1. */
static int copy_metadata(struct copy *copy, const struct walk_entry *entry, int fd, struct error *err)
{
    const struct stat *info = &entry->info;
    uid_t uid = ids_to_disk(copy->ids, ids_from_disk(copy->ids, info->st_uid));
    gid_t gid = ids_to_disk(copy->ids, ids_from_disk(copy->ids, info->st_gid));
    const struct timespec times[] = {info->st_atim, info->st_mtim};
    if (fchownat(copy->local_fd, entry->stored, uid, gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!entry->target && fchmodat(copy->local_fd, entry->stored, info->st_mode & ALLPERMS, 0) < 0) ||
        utimensat(copy->local_fd, entry->stored, times, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot set the copy's owner, mode or time");
    return fd < 0 ? 0 : copy_attributes(copy, entry->fd, fd, err);
}

/* copy_file_range() makes reflinks where the filesystem has them. */
static int copy_data(const struct walk_entry *file, int fd, struct error *err)
{
    struct extent extent = {0};
    int more;
    while ((more = walk_next_extent(file, &extent, err)) > 0) {
        for (off_t from = extent.start, to = from; from < extent.end;) {
            ssize_t length = copy_file_range(file->fd, &from, fd, &to, (size_t)(extent.end - from), 0);
            if (length <= 0)
                return length < 0 ? fail_errno(err, "cannot write the copy") : walk_fail_changed(err);
        }
    }
    if (more == 0 && extent.end < file->info.st_size && ftruncate(fd, file->info.st_size) < 0)
        return fail_errno(err, "cannot write the copy");
    return more;
}

static int copy_file(struct copy *copy, const struct walk_entry *file, struct error *err)
{
    AUTO_FD int fd = openat(copy->local_fd, file->stored, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot create the copy");
    return copy_data(file, fd, err) ?: copy_metadata(copy, file, fd, err);
}

static int copy_entry(void *context, const struct walk_entry *entry, struct error *err)
{
    struct copy *copy = context;
    int local = copy->local_fd;
    mode_t type = entry->info.st_mode & S_IFMT;
    if (type == S_IFREG && !entry->first)
        return copy_file(copy, entry, err);
    int made = entry->first      ? linkat(local, entry->first->stored, local, entry->stored, 0)
               : entry->target   ? symlinkat(entry->target, local, entry->stored)
               : type == S_IFDIR ? mkdirat(local, entry->stored, 0700)
                                 : mknodat(local, entry->stored, type, 0);
    if (made < 0)
        return fail_errno(err, "cannot create the copy");
    return entry->first || type == S_IFDIR ? 0 : copy_metadata(copy, entry, -1, err);
}

/* Last, or its contents would change its time, and inherit its group and default ACL. */
static int finish_folder(void *context, const struct walk_entry *folder, struct error *err)
{
    struct copy *copy = context;
    AUTO_FD int fd = openat(copy->local_fd, folder->stored, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot open the copy") : copy_metadata(copy, folder, fd, err);
}

/* The copy has no files yet, and nothing else touches it. */
static int copy_files(void *context, struct error *err)
{
    const struct forking *forking = context;
    const struct site *to = forking->copy;
    if (make_folders(to->dir_fd, LOCAL_FOLDER, 0700, err) < 0)
        return -1;
    AUTO_FD int local = openat(to->dir_fd, LOCAL_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (local < 0)
        return fail_errno(err, "cannot open the folder of sandbox \"%s\"", to->name);
    AUTO_FREE struct copy *copy = NEW(struct copy);
    copy->ids = &forking->ids;
    copy->local_fd = local;
    return walk_sandbox(forking->source, &(struct walk_visitor){copy_entry, finish_folder, copy}, err);
}

static int copy_all(void *context, struct error *err)
{
    struct forking *forking = context;
    /* The kits first: a step that they count as done must have its files in the copy. */
    return kits_copy(forking->source->dir_fd, forking->copy->dir_fd, err)
               ?: ids_run(&forking->ids, copy_files, forking, err);
}

static void abandon(void *context)
{
    site_erase_but_secrets(((struct forking *)context)->copy, IGNORE_ERROR);
}

static int fill(const struct site *copy, void *context, struct error *err)
{
    struct forking *forking = context;
    forking->copy = copy;
    if (freeze_during(forking->source, &(struct freeze_work){copy_all, abandon, forking}, err) < 0)
        return -1;
    /* The copy exists once its configuration is written, which comes next. The source need not wait for this.
     */
    return syncfs(copy->dir_fd) < 0 ? fail_errno(err, "cannot write the copy to the disk") : 0;
}

/* A persistent profile has one user at a time, and its logins were given to the source alone. */
static void forget_profiles(const struct computer_config *computer)
{
    FOR_EACH_ITEM(app, computer->apps) {
        json_object_del(app->arguments, "profile_id");
        json_object_del(app->arguments, "profile_mode");
    }
}

static int create_copy(const char *name, const char *new_name, int64_t lease_ms, struct sandbox *sandbox,
                       struct error *err)
{
    AUTO_SITE struct site source = SITE_INIT;
    struct forking forking = {&source};
    if (sandbox_check_absent(new_name, err) < 0 || freeze_open(&source, name, err) < 0 ||
        walk_ids(&source, &forking.ids, err) < 0)
        return -1;
    /* A sweep must not look for the layers' users while they pass from one sandbox to the other. */
    AUTO_FD int images = -1;
    if (source.settings->image && (images = catalog_hold(source.state_root, err)) < 0)
        return -1;
    if (source.settings->computer)
        forget_profiles(source.settings->computer);
    return sandbox_create_copy(
        sandbox, new_name,
        &(struct sandbox_copy){
            .settings = source.settings, .fill = fill, .context = &forking, .lease_ms = lease_ms},
        err);
}

int verb_fork(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_fork, args, arguments);
    struct sandbox sandbox;
    if (create_copy(args.name, args.new, args.lease_ms, &sandbox, err) < 0)
        return -1;
    return starting_finish(&sandbox, "start", NULL);
}
