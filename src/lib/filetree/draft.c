#include "lib/filetree/draft.h"

#include "lib/base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char *choose_temporary(struct draft *draft)
{
    snprintf(draft->temporary, sizeof(draft->temporary), ".hutch-%08x%08x", arc4random(), arc4random());
    return draft->temporary;
}

static int rename_temporary(struct draft *draft, const char *name)
{
    if (renameat(draft->dir_fd, draft->temporary, draft->dir_fd, name) < 0)
        return -1;
    draft->temporary[0] = '\0';
    return 0;
}

int draft_open(struct draft *draft, int dir_fd)
{
    *draft = (struct draft){dir_fd, openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)};
    if (draft->fd < 0 && errno == EOPNOTSUPP)
        draft->fd = openat(dir_fd, choose_temporary(draft), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    return draft->fd < 0 ? -1 : 0;
}

/* Before Linux 6.10, AT_EMPTY_PATH needs a capability. */
static int link_unnamed(const struct draft *draft, const char *name)
{
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, self, draft->dir_fd, name, AT_SYMLINK_FOLLOW);
}

int draft_publish_new(struct draft *draft, const char *name)
{
    if (!draft->temporary[0])
        return link_unnamed(draft, name) < 0 ? -1 : close(take_fd(&draft->fd));
    if (close(take_fd(&draft->fd)) < 0)
        return -1;
    /* FAT has no links, and NFS no flags for a rename. */
    if (renameat2(draft->dir_fd, draft->temporary, draft->dir_fd, name, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL ? linkat(draft->dir_fd, draft->temporary, draft->dir_fd, name, 0) : -1;
}

int draft_publish(struct draft *draft, const char *name)
{
    if (!draft->temporary[0]) {
        if (link_unnamed(draft, name) == 0)
            return close(take_fd(&draft->fd));
        /* A link cannot replace, as a rename can. */
        if (errno != EEXIST || link_unnamed(draft, choose_temporary(draft)) < 0)
            return -1;
    }
    /* Network filesystems report a full disk only on closing. */
    return close(take_fd(&draft->fd)) < 0 ? -1 : rename_temporary(draft, name);
}

void draft_discard(struct draft *draft)
{
    int errnum = errno;
    close_fd(&draft->fd);
    if (draft->temporary[0])
        unlinkat(draft->dir_fd, draft->temporary, 0);
    draft->temporary[0] = '\0';
    errno = errnum;
}

int draft_publish_link(int dir_fd, const char *name, const char *target)
{
    if (symlinkat(target, dir_fd, name) == 0)
        return 0;
    struct draft draft = {dir_fd, -1};
    if (errno != EEXIST || symlinkat(target, dir_fd, choose_temporary(&draft)) < 0)
        return -1;
    int result = rename_temporary(&draft, name);
    draft_discard(&draft);
    return result;
}
