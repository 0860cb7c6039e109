/* Decompression is a stage of its own, ahead of the tar parser, as a layer is known by the bytes between. */
#include "image/tar_reader.h"

#include "base/text.h"
#include "image/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 << 10
};

struct tar_reader {
    int fd;
    gzFile gzip;              /* libarchive would not check gzip's CRC */
    struct archive *expander; /* for other compression */
    struct archive *tar;
    EVP_MD_CTX *hash;
    _Atomic uint64_t *position;
    uint64_t total;
    bool ended, failed;
    struct error failure; /* from below the parser */
    char block[BLOCK_SIZE];
};

enum compression compression_of(int fd)
{
    static const struct {
        const char *magic;
        enum compression compression;
    } signs[] = {
        {"\x1f\x8b\x08", COMPRESSION_GZIP},
        {"\x28\xb5\x2f\xfd", COMPRESSION_ZSTD},
        {"\x50\x2a\x4d\x18", COMPRESSION_ZSTD}, /* a skippable frame, as pzstd writes first */
        {"\3757zXZ", COMPRESSION_OTHER},
    };
    char head[sizeof("BZh91AY&SY")] = "";
    if (pread(fd, head, sizeof(head) - 1, 0) < 0)
        return COMPRESSION_NONE;
    FOR_EACH(sign, signs)
        if (after_prefix(head, sign->magic))
            return sign->compression;
    return after_prefix(head, "BZh") && streq(head + 4, "1AY&SY") ? COMPRESSION_OTHER : COMPRESSION_NONE;
}

static int damaged(const char *cause, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "the archive is damaged, cut short or not a tar (%s)",
                cause ?: "unreadable");
}

static int open_expander(struct tar_reader *reader, struct error *err)
{
    struct archive *expander = reader->expander = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_zstd(expander);
    archive_read_support_filter_xz(expander);
    archive_read_support_filter_bzip2(expander);
    archive_read_support_format_raw(expander);
    archive_read_support_format_empty(expander);
    int status = archive_read_open_fd(expander, reader->fd, BLOCK_SIZE);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(expander, &entry);
    reader->ended = status == ARCHIVE_EOF;
    return status < ARCHIVE_OK ? damaged(archive_error_string(expander), err) : 0;
}

static int open_gzip(struct tar_reader *reader, struct error *err)
{
    int copy = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);
    reader->gzip = gzdopen(copy, "r");
    if (!reader->gzip) {
        close_fd(&copy);
        return fail_errno(err, "cannot read the archive");
    }
    gzbuffer(reader->gzip, BLOCK_SIZE / 2); /* at most half, or zlib copies its output once more */
    return 0;
}

struct tar_reader *tar_open(int fd, bool hashed, _Atomic uint64_t *position, struct error *err)
{
    AUTO_TAR struct tar_reader *reader = NEW(struct tar_reader);
    reader->fd = fd;
    reader->position = position;
    reader->hash = hashed ? digest_begin() : NULL;
    lseek(fd, 0, SEEK_SET);
    enum compression compression = compression_of(fd);
    if (compression != COMPRESSION_NONE &&
        (compression == COMPRESSION_GZIP ? open_gzip : open_expander)(reader, err) < 0)
        return NULL;
    return TAKE(reader);
}

void tar_close(struct tar_reader **reader)
{
    if (!*reader)
        return;
    archive_read_free((*reader)->tar);
    archive_read_free((*reader)->expander);
    gzclose((*reader)->gzip);
    EVP_MD_CTX_free((*reader)->hash);
    free(TAKE(*reader));
}

static ssize_t read_block(struct tar_reader *reader, struct error *err)
{
    if (reader->gzip) {
        int got = gzread(reader->gzip, reader->block, BLOCK_SIZE), problem;
        gzerror(reader->gzip, &problem);
        if (problem == Z_ERRNO)
            return fail_errno(err, "cannot read the archive");
        if (problem != Z_OK)
            return damaged(problem == Z_BUF_ERROR ? "gzip: it ends early" : "gzip: bad data or checksum",
                           err);
        return got;
    }
    if (reader->expander) {
        ssize_t got = archive_read_data(reader->expander, reader->block, BLOCK_SIZE);
        return got < 0 ? damaged(archive_error_string(reader->expander), err) : got;
    }
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, reader->block, BLOCK_SIZE));
    return got < 0 ? fail_errno(err, "cannot read the archive") : got;
}

int tar_bytes(struct tar_reader *reader, const void **data, size_t *length, struct error *err)
{
    ssize_t got = reader->ended ? 0 : read_block(reader, err);
    if (got < 0)
        return -1;
    reader->ended = got == 0;
    reader->total += (uint64_t)got;
    if (reader->total > BLOB_MAX) {
        fail(err, ERR_TOO_LARGE, "the archive holds more than %llu GiB", BLOB_MAX >> 30);
        return -1;
    }
    if (reader->hash)
        EVP_DigestUpdate(reader->hash, reader->block, (size_t)got);
    *reader->position = (uint64_t)lseek(reader->fd, 0, SEEK_CUR);
    *data = reader->block;
    *length = (size_t)got;
    return got > 0;
}

static la_ssize_t feed_parser(struct archive *tar, void *context, const void **data)
{
    struct tar_reader *reader = context;
    size_t length = 0;
    reader->failed = reader->failed || tar_bytes(reader, data, &length, &reader->failure) < 0;
    return reader->failed ? ARCHIVE_FATAL : (la_ssize_t)length;
}

/* A warning is let pass: in the C locale every name past ASCII causes one, and keeps its exact bytes. */
static int outcome(const struct tar_reader *reader, int status, struct error *err)
{
    if (reader->failed) {
        *err = reader->failure;
        return -1;
    }
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
        return 1;
    return status == ARCHIVE_EOF ? 0 : damaged(archive_error_string(reader->tar), err);
}

int tar_next(struct tar_reader *reader, struct archive_entry **entry, struct error *err)
{
    if (!reader->tar) {
        reader->tar = archive_read_new();
        archive_read_support_format_tar(reader->tar);
        archive_read_support_format_empty(reader->tar);
        if (outcome(reader, archive_read_open(reader->tar, reader, NULL, feed_parser, NULL), err) < 0)
            return -1;
    }
    return outcome(reader, archive_read_next_header(reader->tar, entry), err);
}

int tar_data(struct tar_reader *reader, const void **data, size_t *length, int64_t *offset, struct error *err)
{
    return outcome(reader, archive_read_data_block(reader->tar, data, length, offset), err);
}

int tar_finish(struct tar_reader *reader, char digest[DIGEST_SIZE], struct error *err)
{
    const void *data;
    size_t length;
    int more;
    while ((more = tar_bytes(reader, &data, &length, err)) > 0)
        continue;
    if (more == 0 && reader->hash)
        digest_end(TAKE(reader->hash), digest);
    return more;
}

int tar_clean_path(const char *path, struct buf *clean, struct error *err)
{
    buf_truncate(clean, 0);
    for (const char *at = path; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        if (length == 2 && after_prefix(at, ".."))
            return fail(err, ERR_INVALID_ARGUMENT, "\"..\" could lead outside the root");
        size_t longest = NAME_MAX + (after_prefix(at, WHITEOUT) ? strlen(WHITEOUT) : 0);
        if (length > longest || clean->length + 1 + length >= PATH_MAX)
            return fail(err, ERR_TOO_LARGE, "a path may have %d bytes, and a name in it %d", PATH_MAX - 1,
                        NAME_MAX);
        if (length > 1 || *at != '.') {
            if (clean->length > 0)
                buf_append_text(clean, "/");
            buf_append(clean, at, length);
        }
        at += length;
    }
    return 0;
}
