/* `hutch snapshot`: a sandbox's own files become an OCI layer, on top of those of its image. */
#include "host/image/freeze.h"
#include "host/image/pack.h"
#include "host/image/register.h"
#include "host/image/tar_reader.h"
#include "host/image/verbs.h"
#include "host/image/walk.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <archive_entry.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 20
};

struct snapshot {
    const struct site *site;
    struct image_store *store;
    struct ids ids;
    char digest[DIGEST_SIZE];
};

struct packing {
    const struct ids *ids;
    struct packer *packer;
    struct archive_entry *header;
    char chunk[CHUNK_SIZE];
};

static struct archive_entry *begin_header(struct packing *packing, const char *path, mode_t mode)
{
    struct archive_entry *header = archive_entry_clear(packing->header);
    archive_entry_copy_pathname(header, path);
    archive_entry_set_mode(header, mode);
    archive_entry_set_size(header, 0);
    return header;
}

static int write_header(struct packing *packing, struct error *err)
{
    return archive_write_header(packing->packer->archive, packing->header) == ARCHIVE_OK
               ? 0
               : packer_fail(packing->packer, err);
}

static int write_mark(struct packing *packing, const char *path, struct error *err)
{
    begin_header(packing, path, S_IFREG);
    return write_header(packing, err);
}

static int note_holes(struct packing *packing, const struct walk_entry *file, struct error *err)
{
    struct extent extent = {0};
    int more;
    while ((more = walk_next_extent(file, &extent, err)) > 0)
        archive_entry_sparse_add_entry(packing->header, extent.start, extent.end - extent.start);
    if (extent.end == 0 && file->info.st_size > 0) /* no extent at all would mean no holes */
        archive_entry_sparse_add_entry(packing->header, 0, 0);
    return more;
}

/* libarchive wants to be handed the holes too, but does not look at their bytes. */
static int write_range(struct packing *packing, int fd, off_t start, off_t end, bool hole, struct error *err)
{
    while (start < end) {
        size_t wanted = end - start < CHUNK_SIZE ? (size_t)(end - start) : CHUNK_SIZE;
        ssize_t length = hole ? (ssize_t)wanted : pread(fd, packing->chunk, wanted, start);
        if (length <= 0)
            return length < 0 ? fail_errno(err, "cannot read it") : walk_fail_changed(err);
        if (archive_write_data(packing->packer->archive, packing->chunk, (size_t)length) != length)
            return packer_fail(packing->packer, err);
        start += length;
    }
    return 0;
}

static int write_file(struct packing *packing, const struct walk_entry *file, struct error *err)
{
    archive_entry_set_size(packing->header, file->info.st_size);
    if (note_holes(packing, file, err) < 0 || write_header(packing, err) < 0)
        return -1;
    if (archive_entry_sparse_reset(packing->header) == 0)
        return write_range(packing, file->fd, 0, file->info.st_size, false, err);
    off_t done = 0;
    for (la_int64_t start, length; archive_entry_sparse_next(packing->header, &start, &length) == ARCHIVE_OK;
         done = start + length)
        if (write_range(packing, file->fd, done, start, true, err) < 0 ||
            write_range(packing, file->fd, start, start + length, false, err) < 0)
            return -1;
    return write_range(packing, file->fd, done, file->info.st_size, true, err);
}

/* With one id all is the agent's on disk. An exported snapshot must not give it the system's files. */
static unsigned owner_in_layer(const struct ids *ids, const char *path, unsigned owner)
{
    if (ids->kind != IDS_SINGLE)
        return ids_from_disk(ids, owner);
    return path_is_within(path, "home/agent") || path_is_within(path, "workspace") ? AGENT_ID : 0;
}

static int pack_entry(void *context, const struct walk_entry *entry, struct error *err)
{
    struct packing *packing = context;
    const char *path = entry->path, *name = basename(path);
    if (!*path)
        return 0;
    if (after_prefix(name, WHITEOUT)) {
        fail(err, ERR_UNAVAILABLE, "in an image, a name that begins with " WHITEOUT " stands for a deletion");
        return error_hint(err, "rename it, or use `hutch fork`");
    }
    if (S_ISCHR(entry->info.st_mode)) {
        AUTO_FREE char *mark = xasprintf("%.*s" WHITEOUT "%s", (int)(name - path), path, name);
        return write_mark(packing, mark, err);
    }

    struct archive_entry *header = begin_header(packing, path, entry->info.st_mode);
    archive_entry_set_uid(header, owner_in_layer(packing->ids, path, entry->info.st_uid));
    archive_entry_set_gid(header, owner_in_layer(packing->ids, path, entry->info.st_gid));
    archive_entry_set_mtime(header, entry->info.st_mtim.tv_sec, entry->info.st_mtim.tv_nsec);
    if (entry->first)
        archive_entry_copy_hardlink(header, entry->first->path);
    else if (entry->target)
        archive_entry_copy_symlink(header, entry->target);
    else if (S_ISREG(entry->info.st_mode))
        return write_file(packing, entry, err);
    if (write_header(packing, err) < 0)
        return -1;
    AUTO_FREE char *mark = entry->opaque ? xasprintf("%s/" OPAQUE_MARK, path) : NULL;
    return mark ? write_mark(packing, mark, err) : 0;
}

/* Not compressed, as the sandbox is paused meanwhile. Names are bytes, in no particular encoding. */
static int pack_all(struct packer *packer, void *context, struct error *err)
{
    struct snapshot *snapshot = context;
    if (archive_write_set_format_pax(packer->archive) != ARCHIVE_OK ||
        archive_write_set_options(packer->archive, "hdrcharset=BINARY") != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(packer->archive, CHUNK_SIZE) != ARCHIVE_OK ||
        packer_open(packer) != ARCHIVE_OK)
        return packer_fail(packer, err);
    AUTO_FREE struct packing *packing = NEW(struct packing);
    packing->ids = &snapshot->ids;
    packing->packer = packer;
    packing->header = archive_entry_new();
    int result = walk_sandbox(snapshot->site, &(struct walk_visitor){pack_entry, .context = packing}, err);
    archive_entry_free(packing->header);
    return result;
}

static int write_layer(void *context, struct error *err)
{
    struct snapshot *snapshot = context;
    return pack_layer(snapshot->store, &snapshot->ids, pack_all, snapshot, snapshot->digest, err);
}

static void abandon(void *context)
{
    image_store_close(((struct snapshot *)context)->store);
}

static int take(struct site *site, struct image_store *store, const struct naming *naming,
                struct catalog_entry *record, struct error *err)
{
    struct snapshot snapshot = {site, store};
    if (naming_check(store, naming, err) < 0 || walk_ids(site, &snapshot.ids, err) < 0 ||
        freeze_during(site, &(struct freeze_work){write_layer, abandon, &snapshot}, err) < 0)
        return -1;
    /* The open store keeps the image's layers, so the sandbox need not wait for the unpacking. */
    close_fd(&site->dir_fd);
    const struct image_config *image = site->settings->image;
    return image_compose(store, naming, &(struct composition){snapshot.digest, image, !image}, record, err);
}

int verb_snapshot(json_t *arguments, struct error *err)
{
    struct image_store store;
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_snapshot, args, arguments);
    AUTO_FREE char *name = catalog_name(args.template, err);
    if (!name || freeze_open(&site, args.name, err) < 0 || image_store_open(&store, err) < 0)
        return -1;
    AUTO_RECORD struct catalog_entry record = {0};
    int result = take(&site, &store, &(struct naming){name, args.force}, &record, err);
    image_store_close(&store);
    return result < 0 ? -1 : image_show(&record);
}
