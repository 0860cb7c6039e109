#include "inside/isolation/overlay.h"

#include "inside/isolation/tree.h"
#include "lib/base/file.h"
#include "lib/base/strv.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

int overlay_prepare(struct overlay *overlay, const char *layers, const struct ids *ids, struct error *err)
{
    /* While `work` is agent's and `upper` empty, removing them takes no subordinate id. */
    static const struct {
        const char *name;
        int owner;
    } own_folders[] = {{"upper", 0}, {"work", AGENT_ID}};
    if (!layers)
        return fail(err, ERR_INTERNAL, "the guest was not told where the layers are");
    FOR_EACH(folder, own_folders) {
        unsigned owner = ids_to_disk(ids, folder->owner);
        if (make_folders(AT_FDCWD, folder->name, 0755, err) < 0)
            return -1;
        if (lchown(folder->name, owner, owner) < 0)
            return fail_errno(err, "cannot give the sandbox its files");
    }
    /* No id of the range may pass through root's folders otherwise. Their parents keep other users out. */
    if (ids->kind == IDS_RANGE && (chmod(".", 0711) < 0 || chmod(layers, 0711) < 0))
        return fail_errno(err, "cannot open the way to %s", layers);
    overlay->layers_fd = tree_clone(layers, 0, err);
    overlay->own_fd = overlay->layers_fd < 0 ? -1 : tree_clone(".", TREE_WRITABLE, err);
    return overlay->own_fd < 0 ? -1 : 0;
}

static int attach(int *tree_fd, const char *name, struct error *err)
{
    AUTO_FD int tree = take_fd(tree_fd);
    if (mkdir(name, 0755) < 0 || move_mount(tree, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(err, "cannot attach the image's %s", name);
    return 0;
}

/* The options must fit in a page, so each layer goes by a short link. The kernel takes no folder twice. */
static int list_layers(const char *const *layers, struct buf *list, struct error *err)
{
    for (size_t i = strv_length(layers); i-- > 0;) {
        if (strv_has(layers + i + 1, layers[i]))
            continue;
        AUTO_FREE char *path = xasprintf("layers/%s", layers[i]);
        AUTO_FREE char *link = xasprintf("%zu", i);
        if (symlink(path, link) < 0)
            return fail_errno(err, "cannot link to a layer");
        buf_printf(list, "%s%s", list->length ? ":" : "", link);
    }
    if (list->length > 0)
        return 0;
    buf_append_text(list, "empty");
    return make_folders(AT_FDCWD, "empty", 0755, err);
}

/* If it cannot make its own folder in `work`, as on a full disk, overlayfs mounts read-only without a word.
 */
static int check_writable(struct error *err)
{
    struct statfs root;
    if (statfs(OVERLAY_ROOT, &root) < 0 || !(root.f_flags & ST_RDONLY))
        return 0;
    if (mkdir("own/work/work", 0) < 0 && errno != EEXIST)
        return fail_errno(err, "overlayfs cannot write to the sandbox's folder");
    fail(err, ERR_UNAVAILABLE, "overlayfs cannot write to the sandbox's folder");
    return error_hint(err, "if its disk has room, the kernel's log has the reason");
}

/* The kernel refuses folders that were once mounted volatile, until this mark has gone. */
static bool clear_volatile_mark(void)
{
    static const char mark[] = "own/work/work/incompat/volatile";
    int errnum = errno;
    bool cleared = faccessat(AT_FDCWD, mark, F_OK, AT_EACCESS) == 0 &&
                   remove_tree(AT_FDCWD, mark, IGNORE_ERROR) == 0 && rmdir("own/work/work/incompat") == 0;
    errno = errnum;
    return cleared;
}

int overlay_mount(struct overlay *overlay, const struct config *config, const struct ids *ids,
                  struct error *err)
{
    AUTO_BUF struct buf lower = {0};
    if (attach(&overlay->layers_fd, "layers", err) < 0 || attach(&overlay->own_fd, "own", err) < 0 ||
        list_layers(config->image->layers, &lower, err) < 0 ||
        make_folders(AT_FDCWD, OVERLAY_ROOT, 0755, err) < 0)
        return -1;
    /* Unless it is volatile, unmounting syncs the whole of the host's filesystem. A spare may yet last. */
    bool is_volatile = config->throwaway && !config->spare;
    AUTO_FREE char *options =
        xasprintf("lowerdir=%s,upperdir=own/upper,workdir=own/work,userxattr,index=off%s", buf_text(&lower),
                  is_volatile ? ",volatile" : "");
    unsigned long flags = MS_NODEV | (ids->kind == IDS_SINGLE ? MS_NOSUID : 0);
    if (mount("hutch", OVERLAY_ROOT, "overlay", flags, options) == 0 ||
        (clear_volatile_mark() && mount("hutch", OVERLAY_ROOT, "overlay", flags, options) == 0))
        return check_writable(err);
    fail_errno(err, "cannot mount \"%s\" with overlayfs", config->template);
    if (err->errnum == ENOENT)
        return error_hint(err, "one of its layers is missing from the store: pull, import or build it again");
    return error_hint(err, "images need the kernel's overlay module, and HUTCH_HOME on a filesystem such as "
                           "ext4, XFS or Btrfs: not on NFS, eCryptfs or another overlay");
}
