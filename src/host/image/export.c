/* `hutch image export`: an OCI archive, which also has the manifest.json that older Dockers load. */
#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/image/blob.h"
#include "host/image/manifest.h"
#include "host/image/verbs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/draft.h"
#include "model/arguments.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_SIZE = 1 << 20
};

struct export_job {
    const struct image_store *store;
    struct archive *tar;
    json_t *written; /* a set of digests */
    int fd;          /* borrowed */
    int errnum;      /* once it is set, nothing more is written */
    struct progress progress;
    uint64_t done, total;
};

/* libarchive is not told of a failure, as it then leaks its buffer. */
static la_ssize_t write_out(struct archive *tar, void *context, const void *data, size_t length)
{
    struct export_job *job = context;
    if (!job->errnum && write_all(job->fd, data, length) < 0)
        job->errnum = errno;
    return (la_ssize_t)length;
}

/* `status` is what a call of libarchive returned. */
static int check_written(const struct export_job *job, la_ssize_t status, struct error *err)
{
    if (status >= 0 && !job->errnum)
        return 0;
    return fail(err, ERR_UNAVAILABLE, "cannot write the archive: %s",
                job->errnum ? strerror(job->errnum) : archive_error_string(job->tar));
}

/* Folders end in a slash. Entries are the caller's, as skopeo fails where it cannot restore their owner. */
static int put_header(const struct export_job *job, const char *path, int64_t size, struct error *err)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, *basename(path) ? AE_IFREG | 0644 : AE_IFDIR | 0755);
    archive_entry_set_uid(entry, geteuid());
    archive_entry_set_gid(entry, getegid());
    archive_entry_set_size(entry, size);
    int status = archive_write_header(job->tar, entry);
    archive_entry_free(entry);
    return check_written(job, status, err);
}

static int put_json(const struct export_job *job, const char *path, const json_t *document, struct error *err)
{
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    if (put_header(job, path, (int64_t)strlen(text), err) < 0)
        return -1;
    return check_written(job, archive_write_data(job->tar, text, strlen(text)), err);
}

static json_t *path_of(const char *digest)
{
    return json_sprintf("blobs/sha256/%s", digest_hex(digest));
}

/* Returns its size. */
static int64_t put_blob(struct export_job *job, const char *digest, struct error *err)
{
    int64_t size = 0;
    AUTO_FD int fd = blob_open(job->store, digest, &size, err);
    if (fd < 0)
        return -1;
    if (json_object_get(job->written, digest))
        return size;
    json_object_set_new(job->written, digest, json_true());
    AUTO_JSON json_t *path = path_of(digest);
    if (!blob_is_intact(job->store, digest))
        return fail(err, ERR_UNAVAILABLE, "the blob %s is damaged in the store", digest);
    if (put_header(job, json_string_value(path), size, err) < 0)
        return -1;
    AUTO_FREE char *block = xmalloc(COPY_SIZE);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, block, COPY_SIZE))) != 0;) {
        if (got < 0)
            return fail_errno(err, "cannot read the blob %s", digest);
        if (check_written(job, archive_write_data(job->tar, block, (size_t)got), err) < 0)
            return -1;
        job->done += (uint64_t)got;
        progress_show(&job->progress, job->done, job->total);
    }
    return size;
}

/* The same for an OCI manifest in place of Docker's. It is not stored, as the disk may be full. */
static int64_t put_converted(const struct export_job *job, const struct manifest *manifest,
                             char digest[DIGEST_SIZE], struct error *err)
{
    AUTO_JSON json_t *document = manifest_document(job->store, manifest, err);
    if (!document)
        return -1;
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    digest_of_text(text, digest);
    AUTO_JSON json_t *path = path_of(digest);
    return put_json(job, json_string_value(path), document, err) < 0 ? -1 : (int64_t)strlen(text);
}

static int put_image(struct export_job *job, const struct catalog_entry *record, struct error *err)
{
    const char *id = record->id, *name = record->name;
    AUTO_MANIFEST struct manifest manifest = {0};
    char converted[DIGEST_SIZE];
    if (manifest_read(job->store, id, &manifest, err) < 0)
        return -1;
    job->total = (uint64_t)manifest.size;
    if (put_header(job, "blobs/", 0, err) < 0 || put_header(job, "blobs/sha256/", 0, err) < 0)
        return -1;
    int64_t size =
        manifest.is_docker ? put_converted(job, &manifest, converted, err) : put_blob(job, id, err);
    id = manifest.is_docker ? converted : id;
    if (size < 0 || put_blob(job, manifest.config_digest, err) < 0)
        return -1;
    AUTO_JSON json_t *paths = json_array();
    for (size_t i = 0; i < manifest.count; i++) {
        if (put_blob(job, manifest.layers[i].blob, err) < 0)
            return -1;
        json_array_append_new(paths, path_of(manifest.layers[i].blob));
    }
    AUTO_FREE char *tag = xasprintf("%s%s", name, strchr(basename(name), ':') ? "" : ":latest");
    AUTO_JSON json_t *layout = json_pack("{s:s}", "imageLayoutVersion", "1.0.0");
    AUTO_JSON json_t *manifests = json_pack("[o]", RECORD_JSON(oci_descriptor, .mediaType = OCI_MANIFEST_TYPE,
                                                               id, size, .annotations.reference = tag));
    AUTO_JSON json_t *index = RECORD_JSON(oci_document, .schemaVersion = 2, .manifests = manifests);
    AUTO_JSON json_t *docker = json_pack("[{s:o, s:[s*], s:O}]", "Config", path_of(manifest.config_digest),
                                         "RepoTags", strchr(tag, '@') ? NULL : tag, "Layers", paths);
    if (put_json(job, "oci-layout", layout, err) < 0 || put_json(job, "index.json", index, err) < 0 ||
        put_json(job, "manifest.json", docker, err) < 0)
        return -1;
    return check_written(job, archive_write_close(job->tar), err);
}

static int export_to(const struct image_store *store, const struct catalog_entry *record, int fd,
                     struct error *err)
{
    if (isatty(fd)) {
        fail(err, ERR_INVALID_ARGUMENT, "an archive cannot be written to a terminal");
        return error_hint(err, "name a file, or redirect the output");
    }
    AUTO_JSON json_t *written = json_object();
    struct export_job job = {store, archive_write_new(), written, fd};
    progress_init(&job.progress);
    archive_write_set_format_pax_restricted(job.tar);
    archive_write_set_bytes_per_block(job.tar, 0);
    int result = check_written(&job, archive_write_open2(job.tar, &job, NULL, write_out, NULL, NULL), err)
                     ?: put_image(&job, record, err);
    /* Or after a failure, freeing it would pad the entry and end the archive as if all were well. */
    job.errnum = ECANCELED;
    archive_write_free(job.tar);
    progress_clear(&job.progress);
    return result;
}

static int refuse_to_replace(const char *given, struct error *err)
{
    fail(err, ERR_ALREADY_EXISTS, "%s exists already, and is not replaced without --force", given);
    return error_hint(err, "name another file");
}

/* A regular file is replaced only by a whole archive. Pipes and devices are written as they are. */
static int export_file(const struct image_store *store, const struct catalog_entry *record, const char *given,
                       bool force, struct error *err)
{
    struct stat info;
    bool exists = stat(given, &info) == 0;
    if (exists && !force && (S_ISREG(info.st_mode) || S_ISBLK(info.st_mode)))
        return refuse_to_replace(given, err);
    if (exists && !S_ISREG(info.st_mode)) {
        AUTO_FD int fd = open(given, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return fd < 0 ? fail_errno(err, "cannot write %s", given) : export_to(store, record, fd, err);
    }
    AUTO_FREE char *path = realpath(given, NULL) ?: xstrdup(given);
    const char *name = basename(path);
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct draft draft;
    if (dir_fd < 0 || draft_open(&draft, dir_fd) < 0)
        return fail_errno(err, "cannot write %s", given);
    int result = export_to(store, record, draft.fd, err);
    if (result == 0 &&
        (fdatasync(draft.fd) < 0 || (force ? draft_publish : draft_publish_new)(&draft, name) < 0))
        result = errno == EEXIST ? refuse_to_replace(given, err) : fail_errno(err, "cannot write %s", given);
    draft_discard(&draft);
    return result;
}

int image_export(json_t *arguments, struct error *err)
{
    struct image_store store;
    RECORD_FROM(args_image_export, args, arguments);
    bool piped = streq(args.file, "-");
    if (piped && output_is_json())
        return fail(err, ERR_INVALID_ARGUMENT, "the archive and --json cannot both go to stdout");
    if (image_store_visit(&store, err) < 0)
        return -1;
    AUTO_RECORD struct catalog_entry record = {0};
    int result = catalog_load(store.state_root, args.image, &record, err);
    if (result == 0)
        result = piped ? export_to(&store, &record, STDOUT_FILENO, err)
                       : export_file(&store, &record, args.file, args.force, err);
    image_store_close(&store);
    if (result < 0)
        return -1;
    if (piped)
        return 0;
    AUTO_JSON json_t *done = json_pack("{s:s, s:o}", "name", record.name, "file", json_text(args.file));

    output_text("wrote %s\n", args.file);
    return output_result(done);
}
