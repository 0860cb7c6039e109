/*
 * `hutch image import`. An archive's index may come last, so its files are stored as blobs while it is read,
 * until it shows itself to be a root filesystem. The closing sweep deletes those that were not needed.
 */
#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/image/blob.h"
#include "host/image/disk_space.h"
#include "host/image/manifest.h"
#include "host/image/register.h"
#include "host/image/tar_reader.h"
#include "host/image/verbs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MEMBERS_MAX = 16384, /* of an archive of images */
    NESTING_MAX = 8,     /* of indexes */
    COPY_SIZE = 256 << 10,
    REDRAW_MS = 100
};

struct import {
    const struct image_store *store;
    struct naming naming;
    int fd;
    uint64_t size;
    _Atomic uint64_t position;
    struct progress progress;
    int64_t drawn_ms;
    json_t *members; /* the path of each file: its digest */
    json_t *links;   /* the path of each link: the path of its target */
};

static void draw(struct import *job)
{
    if (loop_now() - job->drawn_ms < REDRAW_MS)
        return;
    job->drawn_ms = loop_now();
    progress_show(&job->progress, job->position, job->size);
}

/* Stores the rest of the file. */
static int store_bytes(struct import *job, char digest[DIGEST_SIZE], struct error *err)
{
    struct blob_writer *writer = blob_begin(job->store, err);
    AUTO_FREE char *block = xmalloc(COPY_SIZE);
    for (job->position = 0; writer; draw(job)) {
        ssize_t got = TEMP_FAILURE_RETRY(read(job->fd, block, COPY_SIZE));
        if (got == 0)
            return blob_commit(writer, NULL, digest, err);
        if (got < 0 ? fail_errno(err, "cannot read it") : blob_write(writer, block, (size_t)got, err))
            break;
        job->position += (uint64_t)got;
    }
    blob_abandon(writer);
    return -1;
}

/* Stores the current entry, or with `whole` all of the uncompressed tar. */
static int store_from_tar(struct import *job, struct tar_reader *reader, bool whole, const char *expected,
                          char digest[DIGEST_SIZE], struct error *err)
{
    struct blob_writer *writer = blob_begin(job->store, err);
    for (; writer; draw(job)) {
        const void *data;
        size_t length;
        int64_t offset;
        int more =
            whole ? tar_bytes(reader, &data, &length, err) : tar_data(reader, &data, &length, &offset, err);
        if (more == 0)
            return blob_commit(writer, expected, digest, err);
        if (more < 0 || blob_write(writer, data, length, err) < 0)
            break;
    }
    blob_abandon(writer);
    return -1;
}

static bool is_of_root_filesystem(const char *path)
{
    static const char *const tops[] = {"bin", "boot", "dev",  "etc", "home",
                                       "lib", "opt",  "sbin", "usr", "var"};
    FOR_EACH(top, tops)
        if (path_is_within(path, *top))
            return true;
    return false;
}

static int add_member(struct import *job, struct tar_reader *reader, const char *path,
                      struct archive_entry *entry, struct error *err)
{
    /* `docker save` writes a repeated layer as a link from its folder to ../OTHER/layer.tar. */
    const char *target = archive_entry_hardlink(entry) ?: archive_entry_symlink(entry);
    if (target && strlen(target) >= PATH_MAX)
        return fail(err, ERR_TOO_LARGE, "the link %.300s has a target of over %d bytes", path, PATH_MAX - 1);
    if (target)
        json_object_set_new(job->links, path,
                            json_string(after_prefix(target, "../") ?: after_prefix(target, "./") ?: target));
    if (target || archive_entry_filetype(entry) != AE_IFREG)
        return 0;
    const char *hex = after_prefix(path, "blobs/sha256/");
    AUTO_FREE char *expected = hex && strspn(hex, "0123456789abcdef") ? xasprintf("sha256:%s", hex) : NULL;
    char digest[DIGEST_SIZE];
    if (store_from_tar(job, reader, false, expected, digest, err) < 0)
        return -1;
    json_object_set_new(job->members, path, json_string(digest));
    return 0;
}

/*
 * Fills `members`, or leaves it empty for what is plainly a root filesystem. With `to_end` it reads all of
 * that too, which refuses what is no archive, or too large, as soon as that shows.
 */
static int read_members(struct import *job, struct tar_reader *reader, bool to_end, struct error *err)
{
    AUTO_BUF struct buf path = {0};
    struct room room = {job->store->dir_fd};
    struct archive_entry *entry;
    bool is_root = false;
    int more, count = 0;
    for (; (more = tar_next(reader, &entry, err)) > 0; draw(job)) {
        const char *given = archive_entry_pathname(entry) ?: "";
        if (tar_clean_path(given, &path, err) < 0 || room_take(&room, tar_disk_size(entry), err) < 0)
            return error_prefix(err, "the entry %.300s", given);
        is_root |= ++count > MEMBERS_MAX || is_of_root_filesystem(buf_text(&path));
        if (is_root)
            json_object_clear(job->members);
        if (is_root && !to_end)
            return 0;
        if (!is_root && add_member(job, reader, buf_text(&path), entry, err) < 0)
            return -1;
    }
    if (more == 0 && count == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the archive is empty, or begins with zeros");
    return more < 0 ? -1 : tar_finish(reader, NULL, err);
}

/* The layer must be uncompressed whole for xz and bzip2, so such a file is checked to its end first. */
static int read_file(struct import *job, struct error *err)
{
    AUTO_TAR struct tar_reader *reader = tar_open(job->fd, false, &job->position, err);
    return reader ? read_members(job, reader, compression_of(job->fd) == COMPRESSION_OTHER, err) : -1;
}

/* A root filesystem is read twice, which a pipe cannot be. So it becomes a blob, which takes its place. */
static int read_stream(struct import *job, char digest[DIGEST_SIZE], struct error *err)
{
    struct blob_writer *copy = blob_begin(job->store, err);
    AUTO_TAR struct tar_reader *reader = copy ? tar_open_stream(job->fd, copy, &job->position, err) : NULL;
    if (!reader || read_members(job, reader, true, err) < 0) {
        blob_abandon(copy);
        return -1;
    }
    if (blob_commit(copy, NULL, digest, err) < 0)
        return -1;
    close_fd(&job->fd);
    job->size = job->position;
    job->fd = blob_open(job->store, digest, NULL, err);
    return job->fd < 0 ? -1 : 0;
}

/* The digest of a file of the archive, borrowed. */
static const char *member(const struct import *job, const char *given, struct error *err)
{
    const char *path = after_prefix(given, "./") ?: given;
    const char *digest = json_get_string(job->members, json_get_string(job->links, path, path), NULL);
    if (!digest)
        fail(err, ERR_INVALID_ARGUMENT, "the archive lacks \"%.300s\"", given);
    return digest;
}

static int read_member(const struct import *job, const char *path, json_t **document, struct error *err)
{
    const char *digest = member(job, path, err);
    if (!digest)
        return -1;
    return blob_read_json(job->store, digest, document, err) < 0 ? error_prefix(err, "%s", path) : 0;
}

/* The names that an entry of Docker's manifest.json or of OCI's index.json has. */
static json_t *tags_of(const json_t *image)
{
    json_t *tags = json_array();
    const json_t *annotations = json_object_get(image, "annotations");
    json_array_extend(tags, json_object_get(image, "RepoTags"));
    json_array_append(tags, json_object_get(annotations, "io.containerd.image.name")
                                ?: json_object_get(annotations, "org.opencontainers.image.ref.name"));
    return tags;
}

/* The only image of a list, or the one that has the name which it is to get. */
static const json_t *choose_image(const struct import *job, const json_t *images, struct error *err)
{
    AUTO_BUF struct buf all = {0};
    const json_t *image, *tag, *first = json_array_get(images, 0);
    bool alike = true;
    size_t i, j;
    json_array_foreach(images, i, image) {
        alike &= i == 0 || json_equal(json_object_get(image, "digest"), json_object_get(first, "digest"));
        AUTO_JSON json_t *tags = tags_of(image);
        json_array_foreach(tags, j, tag) {
            AUTO_FREE char *name = catalog_name(json_string_value(tag) ?: "", err);
            if (name && streq(name, job->naming.name))
                return image;
            if (name)
                buf_printf(&all, " %s", name);
        }
    }
    if (first && alike)
        return first;
    fail(err, ERR_INVALID_ARGUMENT, "the archive holds %zu images, and none is named \"%s\"",
         json_array_size(images), job->naming.name);
    if (all.length > 0)
        error_hint(err, "give one of these as the name:%s", buf_text(&all));
    return NULL;
}

static int import_oci(const struct import *job, json_t **record, struct error *err)
{
    AUTO_JSON json_t *index = NULL;
    if (read_member(job, "index.json", &index, err) < 0)
        return -1;
    const json_t *chosen = choose_image(job, json_object_get(index, "manifests"), err);
    /* Entries without names are the platforms of one image. */
    if (!chosen && !*err->hint)
        chosen = index_choose(index, err);
    for (int depth = 0; chosen && depth < NESTING_MAX; depth++) {
        AUTO_FREE char *digest = xstrdup(json_get_string(chosen, "digest", ""));
        json_decref(TAKE(index));
        if (digest_check(digest, err) < 0)
            return -1;
        AUTO_FREE char *path = xasprintf("blobs/sha256/%s", digest_hex(digest));
        if (read_member(job, path, &index, err) < 0)
            return -1;
        if (!json_object_get(index, "manifests"))
            return image_register(job->store, &job->naming, digest, record, err);
        chosen = index_choose(index, err);
    }
    return chosen ? fail(err, ERR_TOO_LARGE, "its indexes are nested more than %d deep", NESTING_MAX) : -1;
}

static int import_docker(const struct import *job, const json_t *images, json_t **record, struct error *err)
{
    const json_t *image = choose_image(job, images, err), *path;
    const char *config_path = json_get_string(image, "Config", "");
    const char *config = image ? member(job, config_path, err) : NULL;
    if (!config)
        return -1;
    /* The file is named by its digest. */
    if (strspn(config_path, "0123456789abcdef") == strlen(digest_hex(config)) &&
        !after_prefix(config_path, digest_hex(config)))
        return fail(err, ERR_INVALID_ARGUMENT, "%.100s is damaged: its digest is %s", config_path, config);
    struct manifest manifest = {0};
    memcpy(manifest.config_digest, config, DIGEST_SIZE);
    size_t index;
    json_array_foreach(json_object_get(image, "Layers"), index, path) {
        const char *layer = member(job, json_string_value(path) ?: "", err);
        if (!layer || manifest_add_layer(&manifest, layer, err) < 0)
            return -1;
    }
    char digest[DIGEST_SIZE];
    if (manifest_write(job->store, &manifest, digest, err) < 0)
        return -1;
    return image_register(job->store, &job->naming, digest, record, err);
}

/* `digest` is set if the file is a blob already. */
static int import_root(struct import *job, char digest[DIGEST_SIZE], json_t **record, struct error *err)
{
    if (compression_of(job->fd) == COMPRESSION_OTHER) {
        AUTO_TAR struct tar_reader *reader = tar_open(job->fd, false, &job->position, err);
        if (!reader || store_from_tar(job, reader, true, NULL, digest, err) < 0)
            return -1;
    } else if (!*digest) {
        lseek(job->fd, 0, SEEK_SET);
        if (store_bytes(job, digest, err) < 0)
            return -1;
    }
    progress_clear(&job->progress);
    return image_compose(job->store, &job->naming, &(struct composition){.layer = digest}, record, err);
}

static int import_file(struct import *job, json_t **record, struct error *err)
{
    struct stat info;
    char digest[DIGEST_SIZE] = "";
    if (fstat(job->fd, &info) < 0)
        return fail_errno(err, "cannot read it");
    if (S_ISDIR(info.st_mode) || isatty(job->fd)) {
        fail(err, ERR_INVALID_ARGUMENT, "it is a %s, not an archive",
             S_ISDIR(info.st_mode) ? "folder" : "terminal");
        return error_hint(err, "tar -C FOLDER -c . | hutch image import - %s", job->naming.name);
    }
    job->size = (uint64_t)info.st_size;
    if (naming_check(job->store, &job->naming, err) < 0 ||
        (S_ISREG(info.st_mode) ? read_file(job, err) : read_stream(job, digest, err)) < 0)
        return -1;
    progress_clear(&job->progress);
    if (json_object_get(job->members, "oci-layout"))
        return import_oci(job, record, err);
    AUTO_JSON json_t *images = NULL;
    if (json_object_get(job->members, "manifest.json") && read_member(job, "manifest.json", &images, err) < 0)
        return -1;
    if (json_object_get(json_array_get(images, 0), "Layers"))
        return import_docker(job, images, record, err);
    return import_root(job, digest, record, err);
}

int image_import(json_t *arguments)
{
    struct error err;
    struct image_store store;
    AUTO_FREE char *file = json_to_bytes(json_object_get(arguments, "file"));
    AUTO_FREE char *name = catalog_name(json_get_string(arguments, "image", ""), &err);
    if (!name || image_store_open(&store, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *members = json_object(), *links = json_object(), *record = NULL;
    struct import job = {&store,
                         {name, json_get_bool(arguments, "force")},
                         .members = members,
                         .links = links,
                         .drawn_ms = loop_now()};
    progress_init(&job.progress);
    bool piped = streq(file, "-");
    job.fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int result = job.fd < 0 ? fail_errno(&err, "cannot open it") : import_file(&job, &record, &err);
    progress_clear(&job.progress);
    close_fd(&job.fd);
    image_store_close(&store);
    if (result == 0)
        return image_show(record);
    error_prefix(&err, "cannot import %s", piped ? "the input" : file);
    return output_failure(&err);
}
