#include "confined/tools/core/artifacts.h"

#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static int create(const char *path, struct error *err)
{
    AUTO_FREE char *folder = xstrndup(path, (size_t)(basename(path) - path - 1));
    if (make_folders(AT_FDCWD, folder, 0700, err) < 0 || remove_tree(AT_FDCWD, path, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno(err, "cannot write in %s", folder) : fd;
}

int artifact_begin(const struct artifacts *artifacts, const char *draft, char **path, struct error *err)
{
    const struct site *site = artifacts->site;
    AUTO_FREE char *place = xasprintf("%s/%s", artifacts->dir, draft);
    int fd = create(place, err);
    if (fd < 0 && err->errnum == EACCES) {
        free(place);
        place = xasprintf("%s/sandboxes/%s/%s", site->state_root, site->name, basename(draft));
        fd = create(place, err);
    }
    if (fd >= 0)
        *path = TAKE(place);
    return fd;
}

int artifact_publish(const struct artifacts *artifacts, const char *path, const char *name, struct error *err)
{
    if (!after_prefix(path, artifacts->dir))
        return artifacts->move_in(artifacts->site, basename(path), name, err);
    AUTO_FREE char *target = xasprintf("%s/%s", artifacts->dir, name);
    if (renameat2(AT_FDCWD, path, AT_FDCWD, target, RENAME_NOREPLACE) < 0)
        return fail_errno(err, "cannot write %s", target);
    return 0;
}

int artifact_move_in(const struct site *site, const char *draft, const char *name, struct error *err)
{
    AUTO_FREE char *own = store_artifacts_dir(site);
    AUTO_FREE char *root = xstrndup(own, (size_t)(basename(own) - own - 1));
    AUTO_FREE char *way = xasprintf("%s/%s", basename(own), name);
    if (*draft != '.' || strchr(draft, '/') || strstr(way, "/../"))
        return fail(err, ERR_DENIED, "that is not the name of an artifact");
    if (make_folders(AT_FDCWD, root, 0700, err) < 0)
        return -1;
    AUTO_FD int dir_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *rest = way;
    while (dir_fd >= 0 && strchr(rest, '/')) {
        const char *folder = strsep(&rest, "/");
        AUTO_FD int parent = take_fd(&dir_fd);
        if (mkdirat(parent, folder, 0700) == 0 || errno == EEXIST)
            dir_fd = openat(parent, folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (dir_fd >= 0 && renameat2(site->dir_fd, draft, dir_fd, rest, RENAME_NOREPLACE) == 0)
        return 0;
    fail_errno(err, "cannot write %s/%s", own, name);
    if (err->errnum == EXDEV)
        return error_hint(err, "%s has moved to another disk: run `hutch stop %s`, and start it again", root,
                          site->name);
    if (err->errnum != ENOTDIR)
        return -1;
    err->code = ERR_DENIED;
    return error_hint(err, "no link may lead out of %s", root);
}
