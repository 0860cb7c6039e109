#include "host/image/blob.h"

#include "host/image/disk_space.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct blob_writer {
    const struct image_store *store;
    char *path;
    int fd;
    uint64_t size;
    struct room room;
    EVP_MD_CTX *hash;
};

int digest_check(const char *digest, struct error *err)
{
    const char *hex = digest ? after_prefix(digest, "sha256:") : NULL;
    if (hex && strlen(digest) == DIGEST_SIZE - 1 && !hex[strspn(hex, "0123456789abcdef")])
        return 0;
    return fail(err, ERR_INVALID_ARGUMENT, "\"%.150s\" is not a SHA-256 digest", digest ?: "");
}

EVP_MD_CTX *digest_begin(void)
{
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    if (!hash || !EVP_DigestInit_ex(hash, EVP_sha256(), NULL))
        abort();
    return hash;
}

void digest_end(EVP_MD_CTX *hash, char digest[DIGEST_SIZE])
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    EVP_DigestFinal_ex(hash, sum, NULL);
    EVP_MD_CTX_free(hash);
    char *at = stpcpy(digest, "sha256:");
    FOR_EACH(byte, sum)
        at += snprintf(at, sizeof("ff"), "%02x", *byte);
}

void digest_of_text(const char *text, char digest[DIGEST_SIZE])
{
    EVP_MD_CTX *hash = digest_begin();
    EVP_DigestUpdate(hash, text, strlen(text));
    digest_end(hash, digest);
}

static char *blob_path(const char *digest)
{
    return xasprintf("blobs/%s", digest_hex(digest));
}

int blob_open(const struct image_store *store, const char *digest, int64_t *size, struct error *err)
{
    if (digest_check(digest, err) < 0)
        return -1;
    AUTO_FREE char *path = blob_path(digest);
    AUTO_FD int fd = openat(store->dir_fd, path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail_errno(err, "cannot open the blob %s", digest);
    if (size)
        *size = info.st_size;
    return take_fd(&fd);
}

bool blob_is_intact(const struct image_store *store, const char *digest)
{
    AUTO_FD int fd = blob_open(store, digest, NULL, IGNORE_ERROR);
    if (fd < 0)
        return false;
    EVP_MD_CTX *hash = digest_begin();
    char block[64 << 10], actual[DIGEST_SIZE];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0;)
        EVP_DigestUpdate(hash, block, (size_t)got);
    digest_end(hash, actual);
    return streq(actual, digest);
}

int blob_read_json(const struct image_store *store, const char *digest, json_t **document, struct error *err)
{
    AUTO_FD int fd = blob_open(store, digest, NULL, err);
    AUTO_BUF struct buf text = {0};
    if (fd < 0 || read_all(fd, digest, DOCUMENT_MAX, &text, err) < 0)
        return -1;
    json_error_t problem;
    json_t *parsed = json_loads(skip_bom(buf_text(&text)), 0, &problem);
    if (!parsed)
        return fail(err, ERR_INVALID_ARGUMENT, "%s is not valid JSON: %s", digest, problem.text);
    *document = parsed;
    return 0;
}

struct blob_writer *blob_begin(const struct image_store *store, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/blob-XXXXXX", store->scratch);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        fail_errno(err, "cannot create a file in %s", store->scratch);
        return NULL;
    }
    struct blob_writer *writer = NEW(struct blob_writer);
    *writer = (struct blob_writer){
        .store = store, .path = TAKE(path), .fd = fd, .room = {fd}, .hash = digest_begin()};
    return writer;
}

int blob_write(struct blob_writer *writer, const void *data, size_t length, struct error *err)
{
    writer->size += length;
    if (writer->size > BLOB_MAX)
        return fail(err, ERR_TOO_LARGE, "a layer may have at most %llu GiB", BLOB_MAX >> 30);
    if (room_take(&writer->room, length, err) < 0)
        return error_prefix(err, "cannot write to the image store in %s", writer->store->state_root);
    if (write_all(writer->fd, data, length) < 0)
        return fail_errno(err, "cannot write to the image store in %s", writer->store->state_root);
    EVP_DigestUpdate(writer->hash, data, length);
    return 0;
}

int blob_commit(struct blob_writer *writer, const char *expected, char digest[DIGEST_SIZE], struct error *err)
{
    digest_end(TAKE(writer->hash), digest);
    if (expected && !streq(expected, digest))
        return fail(err, ERR_INVALID_ARGUMENT, "the content of %.80s is damaged: its digest is %s", expected,
                    digest);
    AUTO_FREE char *path = blob_path(digest);
    int dir_fd = writer->store->dir_fd;
    /* A blob of that name may be an image's, which a power cut must not tear. Or one has torn it already. */
    if (renameat2(AT_FDCWD, writer->path, dir_fd, path, RENAME_NOREPLACE) < 0 &&
        (errno != EEXIST || fdatasync(writer->fd) < 0 || renameat(AT_FDCWD, writer->path, dir_fd, path) < 0))
        return fail_errno(err, "cannot store the blob %s", digest);
    free(TAKE(writer->path));
    return 0;
}

void blob_close(struct blob_writer **closing)
{
    AUTO_FREE struct blob_writer *writer = TAKE(*closing);
    if (!writer)
        return;
    if (writer->path)
        unlink(writer->path);
    close_fd(&writer->fd);
    EVP_MD_CTX_free(writer->hash);
    free(writer->path);
}

int blob_put(const struct image_store *store, const void *data, size_t length, const char *expected,
             char digest[DIGEST_SIZE], struct error *err)
{
    AUTO_BLOB struct blob_writer *writer = blob_begin(store, err);
    return !writer || blob_write(writer, data, length, err) < 0 ? -1
                                                                : blob_commit(writer, expected, digest, err);
}

int blob_put_json(const struct image_store *store, const json_t *document, char digest[DIGEST_SIZE],
                  struct error *err)
{
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    return blob_put(store, text, strlen(text), NULL, digest, err);
}
