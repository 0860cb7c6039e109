/*
 * This runs with the guest's privileges, on paths that the workload can change meanwhile. So it follows no
 * last link, and gives away only what it has just made.
 */
#include "inside/guest/files/repair.h"

#include "inside/guest/adopted.h"
#include "inside/isolation/adoption.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/draft.h"
#include "lib/filetree/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PASS = S_IXUSR | S_IXGRP | S_IXOTH,
    SHARED = S_ISVTX | ACCESSPERMS,
};

struct folder {
    const char *path;
    mode_t mode;   /* of a new one */
    mode_t needed; /* the bits without which it is of no use */
    bool of_services;
};

static json_t *kept_files;

void repair_keep_file(const char *path, const char *text)
{
    kept_files = kept_files ?: json_object();
    json_object_set_new(kept_files, path, json_string(text));
}

/* Whatever has taken the name may be somebody's work. */
static void move_aside(int dir_fd, const char *name)
{
    AUTO_FREE char *aside = xasprintf("%s.moved-%d", name, (int)getpid());
    renameat2(dir_fd, name, dir_fd, aside, RENAME_NOREPLACE);
}

static void repair_folder(const struct folder *folder)
{
    struct stat info;
    bool is_folder = stat(folder->path, &info) == 0 && S_ISDIR(info.st_mode);
    if (is_folder && (info.st_mode & folder->needed) == folder->needed)
        return;
    AUTO_FREE char *path = path_parent(folder->path);
    const char *name = strrchr(folder->path, '/') + 1;
    AUTO_FD int parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Another child may just have made it. */
    if (!is_folder && fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(info.st_mode))
        move_aside(parent, name);
    bool made = mkdirat(parent, name, folder->mode) == 0;
    AUTO_FD int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &info) < 0)
        return;
    AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", fd);
    if (made && folder->of_services && adopted() && adopted()->service_home &&
        chown(same, SERVICE_ID, SERVICE_ID) < 0)
        return;
    chmod(same, made ? folder->mode : (info.st_mode & ALLPERMS) | folder->needed | S_IRWXU);
}

static void repair_runtime_link(void)
{
    struct stat there, store;
    if (stat(RUNTIME_STORE, &store) < 0 ||
        (stat(INSIDE_RUNTIME, &there) == 0 && there.st_dev == store.st_dev && there.st_ino == store.st_ino))
        return;
    char target[sizeof(RUNTIME_STORE)] = "";
    /* Another child may just have made it. */
    if (lstat(INSIDE_RUNTIME, &there) == 0 &&
        (readlink(INSIDE_RUNTIME, target, sizeof(target)) != sizeof(target) - 1 ||
         !streq(target, RUNTIME_STORE)))
        move_aside(AT_FDCWD, INSIDE_RUNTIME);
    /* In a sticky folder, fs.protected_symlinks lets others follow only the links of that folder's owner. */
    if (symlink(RUNTIME_STORE, INSIDE_RUNTIME) == 0 && stat("/tmp", &there) == 0)
        (void)!lchown(INSIDE_RUNTIME, there.st_uid, there.st_gid);
}

static void repair_file(const char *path, const char *text)
{
    struct stat info;
    if (lstat(path, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & S_IRUSR) &&
        (info.st_size > 0 || !*text))
        return;
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    __attribute__((cleanup(draft_discard))) struct draft draft = {.fd = -1};
    if (dir_fd >= 0 && draft_open(&draft, dir_fd) == 0 && write_all(draft.fd, text, strlen(text)) == 0 &&
        fchmod(draft.fd, 0644) == 0)
        draft_publish(&draft, strrchr(path, '/') + 1);
}

static void repair_built(void)
{
    static const struct folder folders[] = {
        {"/tmp", SHARED, SHARED},
        {"/dev/shm", SHARED, SHARED},
        {RUNTIME_STORE, 0755, S_IRWXU},
        {"/home", 0755, PASS},
        {"/run", 0755, PASS},
        {"/run/user", 0755, PASS},
        {"/run/user/1000", 0700, S_IRWXU},
    };
    FOR_EACH(folder, folders)
        repair_folder(folder);
    repair_runtime_link();
}

static void repair_adopted(void)
{
    repair_folder(&(struct folder){"/tmp", SHARED, S_IRWXU});
    repair_folder(&(struct folder){INSIDE_RUNTIME, 0711, S_IRWXU | PASS});
    repair_file(RUNTIME_LOCK, "");
    if (adopted()->service_home)
        repair_folder(&(struct folder){adopted()->service_home, 0700, S_IRWXU, .of_services = true});
}

void repair_all(void)
{
    (adopted() ? repair_adopted : repair_built)();
    repair_folder(&(struct folder){SERVICE_RUNTIME, 0700, S_IRWXU, .of_services = true});
    /* Either may be a mount of the user's that is meant not to be written. */
    repair_folder(&(struct folder){tree_places.home, 0755, S_IRUSR | S_IXUSR});
    repair_folder(&(struct folder){tree_places.workspace, 0755, S_IRUSR | S_IXUSR});
    const char *path;
    json_t *text;
    json_object_foreach(kept_files, path, text)
        repair_file(path, json_string_value(text));
}
