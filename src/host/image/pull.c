/* Brings an image's manifest and blobs from a registry into the store, checking every digest and size. */
#include "host/cmdline/progress.h"
#include "host/image/blob.h"
#include "host/image/disk_space.h"
#include "host/image/manifest.h"
#include "host/image/register.h"
#include "host/image/registry.h"
#include "host/image/sources.h"
#include "host/image/verbs.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    INDEX_DEPTH_MAX = 4,
    BLOBS_MAX = CATALOG_LAYERS_MAX + 1
};

struct download {
    const struct image_store *store;
    const char *digest;
    char *url;
    struct blob_writer *writer; /* from the first byte on, so that waiting blobs hold no descriptor */
};

/* The blobs that the store lacks. */
struct downloads {
    struct download list[BLOBS_MAX];
    struct transfer transfers[BLOBS_MAX];
    size_t count;
    uint64_t bytes;
    struct progress progress;
};

static volatile sig_atomic_t interruption;
static pid_t puller;

/* The children that unpack layers die at once. We stay to clean up, unless the signal comes again. */
static void on_signal(int number)
{
    interruption = number;
    signal(number, SIG_DFL);
    if (getpid() != puller)
        raise(number);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    puller = getpid();
    FOR_EACH(number, numbers)
        if (signal(*number, on_signal) == SIG_IGN)
            signal(*number, SIG_IGN);
}

static int on_tick(void *context, struct error *err)
{
    struct downloads *downloads = context;
    uint64_t received = 0;
    for (size_t i = 0; i < downloads->count; i++)
        received += downloads->transfers[i].received;
    if (downloads->bytes > 0)
        progress_show(&downloads->progress, received, downloads->bytes);
    return interruption ? fail(err, ERR_UNAVAILABLE, "interrupted") : 0;
}

static int check_descriptor(const struct oci_descriptor *descriptor, int64_t size_max, struct error *err)
{
    if (digest_check(descriptor ? descriptor->digest : "", err) < 0 || !descriptor)
        return error_prefix(err, "the manifest");
    if (descriptor->size < 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the manifest gives no size for %s", descriptor->digest);
    if (descriptor->size > size_max)
        return fail(err, ERR_TOO_LARGE, "%s is larger than %" PRId64 " bytes", descriptor->digest, size_max);
    return 0;
}

static int check_size(uint64_t received, uint64_t stated, struct error *err)
{
    if (received == stated)
        return 0;
    return fail(err, ERR_INVALID_ARGUMENT,
                "the server sent %" PRIu64 " bytes, and the stated size is %" PRIu64, received, stated);
}

/* `version` is a tag or a digest. A `size` of -1 is unknown. */
static int store_manifest(const struct image_store *store, struct registry *registry, const char *version,
                          int64_t size, char digest[DIGEST_SIZE], struct error *err)
{
    AUTO_BUF struct buf body = {0};
    char announced[DIGEST_SIZE];
    if (registry_get_manifest(registry, version, &body, announced, err) < 0)
        return -1;
    if (size >= 0 && check_size(body.length, (uint64_t)size, err) < 0)
        return error_prefix(err, "the manifest");
    AUTO_JSON json_t *document = json_loadb(buf_text(&body), body.length, 0, NULL);
    if (!document) {
        fail(err, ERR_UNAVAILABLE, "the answer is not a manifest");
        return error_hint(err, "if the registry's API has a host of its own, name that host, or give it as "
                               "`location` in registries.conf");
    }
    RECORD_FROM(oci_document, parsed, document);
    if (parsed.schemaVersion != 2)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the manifest is not of schema version 2, the only one supported");

    const char *expected = strchr(version, ':') ? version : *announced ? announced : NULL;
    return blob_put(store, body.data, body.length, expected, digest, err) < 0
               ? error_prefix(err, "the manifest")
               : 0;
}

/* Follows indexes down to the manifest for this machine. */
static int find_manifest(const struct image_store *store, struct registry *registry, char digest[DIGEST_SIZE],
                         struct oci_document *document, struct error *err)
{
    const struct reference *image = registry->image;
    AUTO_RECORD struct oci_descriptor next = {.digest = *image->digest ? image->digest : image->tag,
                                              .size = -1};
    for (int depth = 0; depth <= INDEX_DEPTH_MAX; depth++) {
        if (store_manifest(store, registry, next.digest, next.size, digest, err) < 0 ||
            document_read(store, digest, document, err) < 0)
            return -1;
        if (!document->manifests)
            return 0;
        if (index_choose(document->manifests, &next, err) < 0 ||
            check_descriptor(&next, DOCUMENT_MAX, err) < 0)
            return -1;
    }
    return fail(err, ERR_TOO_LARGE, "its indexes are nested more than %d deep", INDEX_DEPTH_MAX);
}

static int write_blob(struct transfer *transfer, const void *data, size_t length, struct error *err)
{
    struct download *download = transfer->context;
    if (!download->writer && !(download->writer = blob_begin(download->store, err)))
        return -1;
    return blob_write(download->writer, data, length, err);
}

static int finish_blob(struct transfer *transfer, struct error *err)
{
    struct download *download = transfer->context;
    char digest[DIGEST_SIZE];
    if (check_size(transfer->received, transfer->limit, err) < 0 || write_blob(transfer, "", 0, err) < 0)
        return -1;
    AUTO_BLOB struct blob_writer *writer = TAKE(download->writer);
    return blob_commit(writer, download->digest, digest, err);
}

static int plan_blob(const struct image_store *store, const struct registry *registry,
                     const struct oci_descriptor *descriptor, int64_t size_max, struct downloads *downloads,
                     struct error *err)
{
    if (check_descriptor(descriptor, size_max, err) < 0)
        return -1;
    const char *digest = descriptor->digest;
    bool covered = blob_is_intact(store, digest);
    for (size_t i = 0; i < downloads->count; i++)
        covered |= streq(downloads->list[i].digest, digest);
    if (covered)
        return 0;
    struct download *download = &downloads->list[downloads->count];
    *download = (struct download){store, digest, registry_url(registry, "blobs", digest)};
    downloads->transfers[downloads->count++] = (struct transfer){
        .what = digest,
        .url = download->url,
        .limit = (uint64_t)descriptor->size,
        .write = write_blob,
        .finish = finish_blob,
        .context = download,
    };
    downloads->bytes += (uint64_t)descriptor->size;
    return 0;
}

static int plan_blobs(const struct image_store *store, const struct registry *registry,
                      const struct oci_document *manifest, struct downloads *downloads, struct error *err)
{
    if (manifest->layers.count > CATALOG_LAYERS_MAX)
        return fail(err, ERR_TOO_LARGE, "it has more than %d layers", CATALOG_LAYERS_MAX);
    if (plan_blob(store, registry, manifest->config, DOCUMENT_MAX, downloads, err) < 0)
        return -1;
    FOR_EACH_ITEM(layer, manifest->layers)
        if (plan_blob(store, registry, layer, BLOB_MAX, downloads, err) < 0)
            return -1;
    if (room_take(&(struct room){store->dir_fd}, downloads->bytes, err) < 0)
        return error_prefix(err, "cannot store its layers in %s", store->state_root);
    return 0;
}

static void downloads_finish(struct downloads *downloads)
{
    progress_clear(&downloads->progress);
    for (size_t i = 0; i < downloads->count; i++) {
        blob_close(&downloads->list[i].writer);
        free(downloads->list[i].url);
        transfer_finish(&downloads->transfers[i]);
    }
}

static int pull_from(const struct image_store *store, struct registry *registry, const struct naming *naming,
                     struct catalog_entry *record, struct error *err)
{
    char digest[DIGEST_SIZE];
    __attribute__((cleanup(downloads_finish))) struct downloads downloads = {0};
    registry->client.tick = on_tick;
    registry->client.tick_context = &downloads;
    AUTO_RECORD struct oci_document manifest = {0};
    if (find_manifest(store, registry, digest, &manifest, err) < 0 || naming_check(store, naming, err) < 0 ||
        plan_blobs(store, registry, &manifest, &downloads, err) < 0)
        return -1;
    progress_init(&downloads.progress);
    if (registry_run(registry, downloads.transfers, downloads.count, err) < 0 || on_tick(&downloads, err) < 0)
        return -1;
    progress_clear(&downloads.progress);
    return image_register(store, naming, digest, record, err);
}

/*
 * Another registry's image of the same name is another image, and perhaps a stranger's. So the search goes on
 * to it only if every place so far has said that it has none. After any other failure, only what stands for
 * the same registry may still be asked, and nothing once a login has been refused.
 */
static bool may_ask_same_registry(const struct source *source, enum registry_failure failure,
                                  const struct error *err)
{
    return failure == REGISTRY_HIDES_IT ||
           (failure == REGISTRY_FAILED && source->is_mirror && err->code != ERR_ALREADY_EXISTS);
}

/* The error has a line for each place asked, and the code and hint of the last that did not just lack it. */
static int search(const struct image_store *store, const struct sources *sources, const char *name,
                  bool force, struct catalog_entry *record, struct error *err)
{
    AUTO_BUF struct buf lines = {0};
    struct error telling = {.code = ERR_NOT_FOUND};
    const struct source *doubted = NULL;
    for (size_t i = 0; i < sources->count && !interruption; i++) {
        const struct source *source = &sources->list[i];
        if (doubted && source->registry != doubted->registry)
            break;
        AUTO_FREE char *location = reference_format(&source->location);
        AUTO_FREE char *origin = reference_format(&source->origin);
        AUTO_REGISTRY struct registry registry;
        registry_init(&registry, &source->location);
        struct naming naming = {name, force, origin, source->is_mirror ? location : NULL};
        if (pull_from(store, &registry, &naming, record, err) == 0)
            return 0;
        buf_printf(&lines, "%s %s: %s", i == 0 ? "cannot pull" : "\n  nor", location, err->message);
        enum registry_failure failure = registry_failure_of(&registry, err);
        if (failure == REGISTRY_LACKS_IT)
            continue;
        telling = *err;
        doubted = source;
        if (!may_ask_same_registry(source, failure, err))
            break;
    }
    /* Bad content is the fault of the registry, and not of the command line. */
    fail(err, telling.code == ERR_INVALID_ARGUMENT ? ERR_UNAVAILABLE : telling.code, "%s", buf_text(&lines));
    return error_hint(err, "%s", telling.hint);
}

static int pull(const char *given, bool force, struct catalog_entry *record, struct error *err)
{
    struct reference wanted;
    struct sources sources;
    struct image_store store;
    if (reference_parse(given, &wanted, err) < 0)
        return -1;
    if (!*wanted.tag && !*wanted.digest)
        snprintf(wanted.tag, sizeof(wanted.tag), "latest");
    AUTO_FREE char *name = catalog_name(given, err);
    if (!name || sources_find(&wanted, &sources, err) < 0 || image_store_open(&store, err) < 0)
        return -1;
    catch_signals();
    int result = search(&store, &sources, name, force, record, err);
    image_store_close(&store);
    if (interruption)
        raise(interruption);
    return result;
}

int image_pull(json_t *arguments, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    RECORD_FROM(args_image_pull, args, arguments);
    return pull(args.reference, args.force, &record, err) < 0 ? -1 : image_show(&record);
}
