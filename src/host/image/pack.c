#include "host/image/pack.h"

#include <string.h>
#include <sys/mman.h>

/* In memory that the child shares with us. */
struct packing {
    const struct image_store *store;
    pack_fn *fill;
    void *context;
    char digest[DIGEST_SIZE];
};

static la_ssize_t write_blob(struct archive *archive, void *context, const void *data, size_t length)
{
    struct packer *packer = context;
    return blob_write(packer->blob, data, length, &packer->blob_error) < 0 ? -1 : (la_ssize_t)length;
}

int packer_open(struct packer *packer)
{
    return archive_write_set_bytes_in_last_block(packer->archive, 1)
               ?: archive_write_open2(packer->archive, packer, NULL, write_blob, NULL, NULL);
}

int packer_fail(const struct packer *packer, struct error *err)
{
    if (!*packer->blob_error.message)
        return fail(err, ERR_INTERNAL, "cannot write the layer: %s",
                    archive_error_string(packer->archive) ?: "unknown error");
    *err = packer->blob_error;
    return -1;
}

static int pack_in_child(void *context, struct error *err)
{
    struct packing *job = context;
    AUTO_BLOB struct blob_writer *blob = blob_begin(job->store, err);
    struct packer packer = {archive_write_new(), blob};
    int result = packer.blob ? job->fill(&packer, job->context, err) : -1;
    if (result < 0)
        archive_write_fail(packer.archive); /* or freeing it would pad the last file to its size */
    else if (archive_write_close(packer.archive) != ARCHIVE_OK)
        result = packer_fail(&packer, err);
    archive_write_free(packer.archive);
    return result ?: blob_commit(blob, NULL, job->digest, err);
}

int pack_layer(const struct image_store *store, const struct ids *ids, pack_fn *fill, void *context,
               char digest[DIGEST_SIZE], struct error *err)
{
    struct packing *job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        return fail_errno(err, "cannot allocate shared memory");
    *job = (struct packing){store, fill, context};
    int result = ids_run(ids, pack_in_child, job, err);
    memcpy(digest, job->digest, DIGEST_SIZE);
    munmap(job, sizeof(*job));
    return result;
}
