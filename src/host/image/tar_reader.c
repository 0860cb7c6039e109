/* Decompression is a stage of its own, ahead of the tar parser, as a layer is known by the bytes between. */
#include "host/image/tar_reader.h"

#include "lib/base/text.h"

#include <errno.h>
#include <limits.h>
#include <openssl/evp.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 << 10,
    HEAD_SIZE = sizeof("BZh91AY&SY") - 1, /* enough to tell the compression */
    ENTRIES_MAX = 10 * 1000 * 1000,
    ENTRY_DISK_SIZE = 4096,
    PADDING_MAX = 16 << 20, /* of bytes that carry nothing: after the tar, or in its compressed form */
    RATIO_MAX = 2000,       /* gzip cannot reach it */
    RATIO_FREE_BYTES = 256 << 20,
    SILENCE_MINUTES = 15
};

struct tar_reader {
    int fd;
    struct blob_writer *copy; /* or NULL */
    enum compression compression;
    z_stream gzip;            /* libarchive would not check gzip's CRC */
    bool between_members;     /* of gzip's, of which a file may have several */
    struct archive *expander; /* for other compression */
    struct archive *tar;
    EVP_MD_CTX *hash;
    _Atomic uint64_t *position;
    uint64_t consumed, total; /* bytes before and after decompression */
    size_t entries;
    size_t waiting; /* bytes in `input` that no stage has taken */
    bool ended, failed;
    struct error failure; /* from below libarchive */
    char input[BLOCK_SIZE], block[BLOCK_SIZE];
};

static enum compression compression_from(const char head[HEAD_SIZE + 1])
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
    FOR_EACH(sign, signs)
        if (after_prefix(head, sign->magic))
            return sign->compression;
    return after_prefix(head, "BZh") && streq(head + 4, "1AY&SY") ? COMPRESSION_OTHER : COMPRESSION_NONE;
}

enum compression compression_of(int fd)
{
    char head[HEAD_SIZE + 1] = "";
    return pread(fd, head, HEAD_SIZE, 0) < 0 ? COMPRESSION_NONE : compression_from(head);
}

static int damaged(const char *cause, struct error *err)
{
    return fail(err, ERR_INVALID_ARGUMENT, "the archive is damaged, cut short or not a tar (%s)",
                cause ?: "unreadable");
}

/* Adds to what waits in `input`, and returns how much that was. */
static ssize_t read_more(struct tar_reader *reader, struct error *err)
{
    if (reader->consumed > 2 * reader->total + PADDING_MAX)
        return fail(err, ERR_TOO_LARGE, "over %d MiB of the archive decompress to nothing",
                    PADDING_MAX >> 20);
    if (reader->copy &&
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){reader->fd, POLLIN}, 1, SILENCE_MINUTES * 60000)) == 0)
        return fail(err, ERR_TIMEOUT, "nothing came for %d minutes", SILENCE_MINUTES);
    char *end = reader->input + reader->waiting;
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, end, BLOCK_SIZE - reader->waiting));
    if (got < 0)
        return fail_errno(err, "cannot read the archive");
    if (reader->copy && blob_write(reader->copy, end, (size_t)got, err) < 0)
        return -1;
    reader->waiting += (size_t)got;
    *reader->position = reader->consumed += (uint64_t)got;
    return got;
}

/* Returns the length of the next bytes, which are in `input`. */
static ssize_t take_input(struct tar_reader *reader, struct error *err)
{
    if (reader->waiting == 0 && read_more(reader, err) < 0)
        return -1;
    ssize_t length = (ssize_t)reader->waiting;
    reader->waiting = 0;
    return length;
}

/* A warning is let pass: in the C locale every name past ASCII causes one, and keeps its exact bytes. */
static int outcome(const struct tar_reader *reader, struct archive *stage, int status, struct error *err)
{
    if (reader->failed) {
        *err = reader->failure;
        return -1;
    }
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
        return 1;
    return status == ARCHIVE_EOF ? 0 : damaged(archive_error_string(stage), err);
}

static la_ssize_t feed_expander(struct archive *expander, void *context, const void **data)
{
    struct tar_reader *reader = context;
    ssize_t got = reader->failed ? -1 : take_input(reader, &reader->failure);
    reader->failed = got < 0;
    *data = reader->input;
    return got;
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
    int status = archive_read_open(expander, reader, NULL, feed_expander, NULL);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(expander, &entry);
    reader->ended = status == ARCHIVE_EOF;
    return outcome(reader, expander, status, err) < 0 ? -1 : 0;
}

static int open_stages(struct tar_reader *reader, struct error *err)
{
    for (ssize_t got = 1; got > 0 && reader->waiting < HEAD_SIZE;)
        if ((got = read_more(reader, err)) < 0)
            return -1;
    char head[HEAD_SIZE + 1] = "";
    memcpy(head, reader->input, HEAD_SIZE);
    reader->compression = compression_from(head);
    if (reader->compression == COMPRESSION_NONE)
        return 0;
    if (reader->compression != COMPRESSION_GZIP)
        return open_expander(reader, err);
    if (inflateInit2(&reader->gzip, MAX_WBITS + 16) != Z_OK) /* the 16 asks for gzip's framing */
        abort();
    return 0;
}

struct tar_reader *tar_open_stream(int fd, struct blob_writer *copy, bool hashed, _Atomic uint64_t *position,
                                   struct error *err)
{
    AUTO_TAR struct tar_reader *reader = NEW(struct tar_reader);
    reader->fd = fd;
    reader->copy = copy;
    reader->position = position;
    reader->hash = hashed ? digest_begin() : NULL;
    return open_stages(reader, err) < 0 ? NULL : TAKE(reader);
}

struct tar_reader *tar_open(int fd, bool hashed, _Atomic uint64_t *position, struct error *err)
{
    lseek(fd, 0, SEEK_SET);
    return tar_open_stream(fd, NULL, hashed, position, err);
}

void tar_close(struct tar_reader **reader)
{
    if (!*reader)
        return;
    archive_read_free((*reader)->tar);
    archive_read_free((*reader)->expander);
    inflateEnd(&(*reader)->gzip);
    EVP_MD_CTX_free((*reader)->hash);
    free(TAKE(*reader));
}

/* What follows a member and does not begin like another is padding, and ends it. */
static ssize_t inflate_block(struct tar_reader *reader, struct error *err)
{
    z_stream *gzip = &reader->gzip;
    gzip->next_out = (Bytef *)reader->block;
    gzip->avail_out = BLOCK_SIZE;
    while (gzip->avail_out == BLOCK_SIZE) {
        if (gzip->avail_in == 0) {
            ssize_t got = take_input(reader, err);
            if (got <= 0)
                return got < 0 || reader->between_members ? got : damaged("gzip: it ends early", err);
            gzip->next_in = (Bytef *)reader->input;
            gzip->avail_in = (uInt)got;
        }
        if (reader->between_members && *gzip->next_in != 0x1f)
            return 0;
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return damaged("gzip: bad data or checksum", err);
        reader->between_members = status == Z_STREAM_END;
        if (reader->between_members)
            inflateReset(gzip);
    }
    return BLOCK_SIZE - gzip->avail_out;
}

static ssize_t read_block(struct tar_reader *reader, const void **data, struct error *err)
{
    *data = reader->compression == COMPRESSION_NONE ? reader->input : reader->block;
    if (reader->ended)
        return 0;
    if (reader->compression == COMPRESSION_NONE)
        return take_input(reader, err);
    if (reader->compression == COMPRESSION_GZIP)
        return inflate_block(reader, err);
    ssize_t got = archive_read_data(reader->expander, reader->block, BLOCK_SIZE);
    return outcome(reader, reader->expander, got < 0 ? ARCHIVE_FATAL : ARCHIVE_OK, err) < 0 ? -1 : got;
}

static int too_large(struct error *err)
{
    return fail(err, ERR_TOO_LARGE, "the archive holds more than %llu GiB", BLOB_MAX >> 30);
}

int tar_bytes(struct tar_reader *reader, const void **data, size_t *length, struct error *err)
{
    ssize_t got = read_block(reader, data, err);
    if (got < 0)
        return -1;
    reader->ended = got == 0;
    reader->total += (uint64_t)got;
    *length = (size_t)got;
    if (reader->total > BLOB_MAX)
        return too_large(err);
    if (reader->total > RATIO_FREE_BYTES + RATIO_MAX * reader->consumed)
        return fail(err, ERR_TOO_LARGE, "the archive expands to more than %d times its size", RATIO_MAX);
    if (reader->hash)
        EVP_DigestUpdate(reader->hash, *data, *length);
    return got > 0;
}

static la_ssize_t feed_parser(struct archive *tar, void *context, const void **data)
{
    struct tar_reader *reader = context;
    size_t length = 0;
    struct error failure;
    if (!reader->failed && tar_bytes(reader, data, &length, &failure) < 0) {
        reader->failed = true;
        reader->failure = failure;
    }
    return reader->failed ? ARCHIVE_FATAL : (la_ssize_t)length;
}

uint64_t tar_disk_size(struct archive_entry *entry)
{
    uint64_t size = archive_entry_sparse_reset(entry) > 0 ? 0 : (uint64_t)MAX(archive_entry_size(entry), 0);
    for (la_int64_t start, length; archive_entry_sparse_next(entry, &start, &length) == ARCHIVE_OK;)
        size += (uint64_t)length;
    return size + ENTRY_DISK_SIZE;
}

int tar_next(struct tar_reader *reader, struct archive_entry **entry, struct error *err)
{
    if (!reader->tar) {
        struct archive *tar = reader->tar = archive_read_new();
        archive_read_support_format_tar(tar);
        archive_read_support_format_empty(tar);
        if (outcome(reader, tar, archive_read_open(tar, reader, NULL, feed_parser, NULL), err) < 0)
            return -1;
    }
    int more = outcome(reader, reader->tar, archive_read_next_header(reader->tar, entry), err);
    if (more > 0 && ++reader->entries > ENTRIES_MAX)
        return fail(err, ERR_TOO_LARGE, "a layer may have at most %d entries", ENTRIES_MAX);
    return more > 0 && tar_disk_size(*entry) > BLOB_MAX ? too_large(err) : more;
}

int tar_data(struct tar_reader *reader, const void **data, size_t *length, int64_t *offset, struct error *err)
{
    return outcome(reader, reader->tar, archive_read_data_block(reader->tar, data, length, offset), err);
}

int tar_finish(struct tar_reader *reader, char digest[DIGEST_SIZE], struct error *err)
{
    const void *data;
    size_t length;
    int more;
    for (uint64_t end = reader->total; (more = tar_bytes(reader, &data, &length, err)) > 0;)
        if (reader->total - end > PADDING_MAX)
            return fail(err, ERR_TOO_LARGE, "over %d MiB follow the end of the archive", PADDING_MAX >> 20);
    /* Padding after compressed data, which the writer of a pipe would otherwise die of. */
    for (ssize_t got = 1; more == 0 && got > 0;)
        if ((got = take_input(reader, err)) < 0)
            return -1;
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
