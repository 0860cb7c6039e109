/*
 * Opening the store, and sweeping it at the close. The exclusive lock holds up new sandboxes, so under it
 * the sweep only renames what is unused. The slow deleting is done under the shared one.
 */
#include "host/image/store.h"

#include "host/image/manifest.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static int open_folders(struct image_store *store, struct error *err)
{
    static const char *const folders[] = {"names", "blobs", "layers", "tmp"};
    AUTO_FREE char *path = xasprintf("%s/" CATALOG_FOLDER, store->state_root);
    store->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->dir_fd < 0)
        return fail_errno(err, "cannot open %s", path);
    FOR_EACH(folder, folders)
        if (make_folders(store->dir_fd, *folder, 0755, err) < 0)
            return error_prefix(err, "%s", path);
    return 0;
}

static void release(struct image_store *store)
{
    close_fd(&store->dir_fd);
    close_fd(&store->lock_fd);
    free(TAKE(store->scratch));
}

int image_store_visit(struct image_store *store, struct error *err)
{
    *store = (struct image_store){store_root(err), .dir_fd = -1, .lock_fd = -1};
    if (!store->state_root)
        return -1;
    store->lock_fd = catalog_hold(store->state_root, err);
    if (store->lock_fd >= 0 && open_folders(store, err) == 0)
        return 0;
    release(store);
    return -1;
}

int image_store_open(struct image_store *store, struct error *err)
{
    if (image_store_visit(store, err) < 0)
        return -1;
    store->scratch = xasprintf("%s/" CATALOG_FOLDER "/tmp/XXXXXX", store->state_root);
    if (mkdtemp(store->scratch))
        return 0;
    fail_errno(err, "cannot create a folder in %s/" CATALOG_FOLDER "/tmp", store->state_root);
    release(store);
    return -1;
}

int image_store_flush(const struct image_store *store, struct error *err)
{
    if (syncfs(store->dir_fd) < 0)
        return fail_errno(err, "cannot write to the image store in %s", store->state_root);
    return 0;
}

static int remove_path(void *path, struct error *err)
{
    return remove_tree(AT_FDCWD, path, err);
}

/* `relative` is in the store. A layer's path names its ids, and other trees may have the caller's widest. */
static void discard(const struct image_store *store, const char *relative)
{
    AUTO_FREE char *path = xasprintf("%s/" CATALOG_FOLDER "/%s", store->state_root, relative);
    const char *layer = after_prefix(relative, "layers/");
    if (!layer && remove_path(path, IGNORE_ERROR) == 0)
        return;
    struct ids ids = ids_for_images(IGNORE_ERROR);
    AUTO_FREE char *name = layer ? xstrndup(layer, strcspn(layer, "/")) : NULL;
    if (!name || ids_parse(name, &ids, IGNORE_ERROR) == 0)
        ids_run(&ids, remove_path, path, IGNORE_ERROR);
}

static void mark_blob(json_t *used, const char *digest)
{
    AUTO_FREE char *path = xasprintf("blobs/%s", after_prefix(digest, "sha256:") ?: "");
    json_object_set_new(used, path, json_true());
}

static void mark_image(const struct image_store *store, json_t *used, struct image_config image)
{
    for (const char *const *layer = image.layers; layer && *layer; layer++) {
        AUTO_FREE char *path = xasprintf("layers/%s/%s", image.ids, *layer);
        json_object_set_new(used, path, json_true());
    }
    AUTO_RECORD struct oci_document manifest = {0};
    mark_blob(used, image.id ?: "");
    document_read(store, image.id ?: "", &manifest, IGNORE_ERROR);
    mark_blob(used, manifest.config ? manifest.config->digest : "");
    FOR_EACH_ITEM(layer, manifest.layers)
        mark_blob(used, layer->digest);
}

/* The set of paths in use. NULL if anything is unreadable, as that might use any of them. */
static json_t *find_used(const struct image_store *store)
{
    AUTO_JSON json_t *used = json_object();
    AUTO_STRV char **images = NULL, **sandboxes = NULL;
    struct error why;
    if (catalog_list(store->state_root, &images, &why) < 0 || store_list(&sandboxes, &why) < 0)
        return NULL;
    for (char **name = images; *name; name++) {
        AUTO_RECORD struct catalog_entry record = {0};
        if (catalog_load(store->state_root, *name, &record, &why) == 0)
            mark_image(store, used, catalog_image(&record));
        else if (why.code != ERR_NOT_FOUND)
            return NULL;
    }
    for (char **name = sandboxes; *name; name++) {
        AUTO_SITE struct site site = SITE_INIT;
        if (site_read(&site, *name, &why) < 0 && why.code != ERR_NOT_FOUND)
            return NULL;
        if (site.is_loaded && site.settings->image)
            mark_image(store, used, *site.settings->image);
    }
    return TAKE(used);
}

/* Appends the paths of a folder's entries, each ended by a NUL. */
static void list_folder(const struct image_store *store, const char *folder, struct buf *paths)
{
    AUTO_STRV char **names = NULL;
    list_names(store->dir_fd, folder, &names);
    for (char **name = names; *name; name++)
        if (**name != '.')
            buf_printf(paths, "%s/%s%c", folder, *name, '\0');
}

#define FOR_EACH_PATH(path, paths)                                                      \
    for (const char *path = (paths).data; path && path < (paths).data + (paths).length; \
         path += strlen(path) + 1)

/* Takes what is unused away from its name, so that nobody finds it half deleted. */
static void condemn(const struct image_store *store, const json_t *used, struct buf *doomed)
{
    AUTO_BUF struct buf kinds = {0}, paths = {0};
    list_folder(store, "blobs", &paths);
    list_folder(store, "layers", &kinds);
    FOR_EACH_PATH(kind, kinds)
        list_folder(store, kind, &paths);
    FOR_EACH_PATH(path, paths) {
        if (json_object_get(used, path))
            continue;
        AUTO_FREE char *aside = xasprintf("%.*s.%d", (int)strcspn(path, "."), path, (int)getpid());
        if (renameat(store->dir_fd, path, store->dir_fd, aside) == 0)
            buf_append(doomed, aside, strlen(aside) + 1);
    }
}

void image_store_close(struct image_store *store)
{
    if (store->lock_fd < 0)
        return;
    AUTO_FREE char *scratch = store->scratch ? xasprintf("tmp/%s", basename(store->scratch)) : NULL;
    if (scratch)
        discard(store, scratch);
    clear_dead_drafts(store->dir_fd, "names");
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0) {
        AUTO_BUF struct buf doomed = {0};
        AUTO_JSON json_t *used = find_used(store);
        list_folder(store, "tmp", &doomed);
        if (used)
            condemn(store, used, &doomed);
        flock(store->lock_fd, LOCK_SH);
        FOR_EACH_PATH(path, doomed)
            discard(store, path);
    }
    release(store);
}
