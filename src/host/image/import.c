/*
 * `hutch image import`. An archive's index may come last, so its files are stored as blobs while it is read,
 * until it shows itself to be a root filesystem. The closing sweep deletes those that were not needed.
 */
#include "host/cmdline/progress.h"
#include "host/image/blob.h"
#include "host/image/disk_space.h"
#include "host/image/manifest.h"
#include "host/image/register.h"
#include "host/image/tar_reader.h"
#include "host/image/verbs.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"
#include "model/arguments.h"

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
    AUTO_BLOB struct blob_writer *writer = blob_begin(job->store, err);
    AUTO_FREE char *block = xmalloc(COPY_SIZE);
    for (job->position = 0; writer; draw(job)) {
        ssize_t got = TEMP_FAILURE_RETRY(read(job->fd, block, COPY_SIZE));
        if (got == 0)
            return blob_commit(writer, NULL, digest, err);
        if (got < 0 ? fail_errno(err, "cannot read it") : blob_write(writer, block, (size_t)got, err))
            break;
        job->position += (uint64_t)got;
    }
    return -1;
}

/* Stores the current entry, or with `whole` all of the uncompressed tar. */
static int store_from_tar(struct import *job, struct tar_reader *reader, bool whole, const char *expected,
                          char digest[DIGEST_SIZE], struct error *err)
{
    AUTO_BLOB struct blob_writer *writer = blob_begin(job->store, err);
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
    AUTO_BLOB struct blob_writer *copy = blob_begin(job->store, err);
    AUTO_TAR struct tar_reader *reader =
        copy ? tar_open_stream(job->fd, copy, false, &job->position, err) : NULL;
    if (!reader || read_members(job, reader, true, err) < 0 || blob_commit(copy, NULL, digest, err) < 0)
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

static int read_member(const struct import *job, const char *path, json_t **json, struct error *err)
{
    const char *digest = member(job, path, err);
    if (!digest)
        return -1;
    return blob_read_json(job->store, digest, json, err) < 0 ? error_prefix(err, "%s", path) : 0;
}

/* The only image of Docker's manifest.json or OCI's index.json, or the one with the name that it is to get.
 */
static const json_t *choose_image(const struct import *job, const json_t *images, struct error *err)
{
    AUTO_BUF struct buf all = {0};
    const json_t *image, *tag, *first = json_array_get(images, 0);
    RECORD_FROM(oci_descriptor, first_descriptor, first);
    bool alike = true;
    size_t i, j;
    json_array_foreach(images, i, image) {
        RECORD_FROM(oci_descriptor, oci, image);
        RECORD_FROM(docker_image, docker, image);
        alike &= i == 0 || (*oci.digest && streq(oci.digest, first_descriptor.digest));
        AUTO_JSON json_t *tags =
            json_copy(json_is_array(docker.RepoTags) ? docker.RepoTags : NULL) ?: json_array();
        json_array_append_new(tags, json_string(oci.annotations.name ?: oci.annotations.reference));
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

static int import_oci(const struct import *job, struct catalog_entry *record, struct error *err)
{
    AUTO_JSON json_t *json = NULL;
    if (read_member(job, "index.json", &json, err) < 0)
        return -1;
    RECORD_FROM(oci_document, index, json);
    const json_t *named = choose_image(job, index.manifests, err);
    RECORD_FROM(oci_descriptor, chosen, named);
    /* Entries without names are the platforms of one image. */
    if (!named && (*err->hint || index_choose(index.manifests, &chosen, err) < 0))
        return -1;
    for (int depth = 0; depth < NESTING_MAX; depth++) {
        json_decref(TAKE(json));
        if (digest_check(chosen.digest, err) < 0)
            return -1;
        AUTO_FREE char *path = xasprintf("blobs/sha256/%s", digest_hex(chosen.digest));
        if (read_member(job, path, &json, err) < 0)
            return -1;
        RECORD_FROM(oci_document, document, json);
        if (!document.manifests)
            return image_register(job->store, &job->naming, chosen.digest, record, err);
        if (index_choose(document.manifests, &chosen, err) < 0)
            return -1;
    }
    return fail(err, ERR_TOO_LARGE, "its indexes are nested more than %d deep", NESTING_MAX);
}

static int import_docker(const struct import *job, const json_t *images, struct catalog_entry *record,
                         struct error *err)
{
    const json_t *image = choose_image(job, images, err), *path;
    RECORD_FROM(docker_image, docker, image);
    const char *config = image ? member(job, docker.Config, err) : NULL;
    if (!config)
        return -1;
    /* The file is named by its digest. */
    if (strspn(docker.Config, "0123456789abcdef") == strlen(digest_hex(config)) &&
        !after_prefix(docker.Config, digest_hex(config)))
        return fail(err, ERR_INVALID_ARGUMENT, "%.100s is damaged: its digest is %s", docker.Config, config);
    struct manifest manifest = {0};
    memcpy(manifest.config_digest, config, DIGEST_SIZE);
    size_t index;
    json_array_foreach(docker.Layers, index, path) {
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
static int import_root(struct import *job, char digest[DIGEST_SIZE], struct catalog_entry *record,
                       struct error *err)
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

static int import_file(struct import *job, struct catalog_entry *record, struct error *err)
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
    RECORD_FROM(docker_image, first, json_array_get(images, 0));
    /* Docker writes null for the layers of an image that has none. */
    return first.Layers || *first.Config ? import_docker(job, images, record, err)
                                         : import_root(job, digest, record, err);
}

int image_import(json_t *arguments, struct error *err)
{
    struct image_store store;
    RECORD_FROM(args_image_import, args, arguments);
    AUTO_FREE char *name = catalog_name(args.image, err);
    if (!name || image_store_open(&store, err) < 0)
        return -1;
    AUTO_JSON json_t *members = json_object(), *links = json_object();
    AUTO_RECORD struct catalog_entry record = {0};
    struct import job = {
        &store, {name, args.force}, .members = members, .links = links, .drawn_ms = loop_now()};
    progress_init(&job.progress);
    bool piped = streq(args.file, "-");
    job.fd =
        piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(args.file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int result = job.fd < 0 ? fail_errno(err, "cannot open it") : import_file(&job, &record, err);
    progress_clear(&job.progress);
    close_fd(&job.fd);
    image_store_close(&store);
    if (result == 0)
        return image_show(&record);
    return error_prefix(err, "cannot import %s", piped ? "the input" : args.file);
}
