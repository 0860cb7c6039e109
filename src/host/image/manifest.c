#include "host/image/manifest.h"

#include "host/image/blob.h"
#include "host/image/tar_reader.h"
#include "lib/base/text.h"

#include <sys/utsname.h>

#define OCI_CONFIG_TYPE "application/vnd.oci.image.config.v1+json"
#define OCI_LAYER_TYPE "application/vnd.oci.image.layer.v1.tar"

const char *oci_architecture(void)
{
    static const struct {
        const char *kernel, *oci;
    } names[] = {{"x86_64", "amd64"},
                 {"aarch64", "arm64"},
                 {"i686", "386"},
                 {"armv7l", "arm"},
                 {"loongarch64", "loong64"}};
    static struct utsname system;
    uname(&system);
    FOR_EACH(name, names)
        if (streq(name->kernel, system.machine))
            return name->oci;
    return system.machine;
}

/* Configurations and the platforms of an index have the same two members. Either may be left out. */
static bool runs_here(const struct oci_platform *platform)
{
    return (!*platform->os || streq(platform->os, "linux")) &&
           (!*platform->architecture || streq(platform->architecture, oci_architecture()));
}

/* Higher is better, and 0 is no use. A variant such as amd64's v3 needs instructions that we may lack. */
static int rank(const struct oci_platform *platform)
{
    if (!platform || !runs_here(platform))
        return !platform;
    const char *variant = platform->variant;
    return !*variant || streq(variant, "v1") || streq(variant, "v7") || streq(variant, "v8") ? 3 : 2;
}

int index_choose(const json_t *manifests, struct oci_descriptor *chosen, struct error *err)
{
    AUTO_BUF struct buf others = {0};
    const json_t *best = NULL, *item;
    int best_rank = 0;
    size_t i;
    json_array_foreach(manifests, i, item) {
        RECORD_FROM(oci_descriptor, descriptor, item);
        const struct oci_platform *platform = descriptor.platform;
        if (rank(platform) > best_rank) {
            best = item;
            best_rank = rank(platform);
        }
        if (platform && *platform->os && !streq(platform->os, "unknown") &&
            others.length < sizeof(err->message))
            buf_printf(&others, "%s%.32s/%.32s", others.length ? ", " : "", platform->os,
                       platform->architecture);
    }
    record_clear(chosen);
    record_read(&oci_descriptor_record, best, chosen, NULL);
    return best ? 0
                : fail(err, ERR_NOT_FOUND, "the image is not made for linux/%s; it has %s",
                       oci_architecture(), others.length ? buf_text(&others) : "no platform");
}

int document_read(const struct image_store *store, const char *digest, struct oci_document *document,
                  struct error *err)
{
    AUTO_JSON json_t *json = NULL;
    int result = blob_read_json(store, digest, &json, err);
    record_clear(document);
    record_read(&oci_document_record, json, document, NULL);
    return result;
}

static int read_descriptor(const struct image_store *store, const struct oci_descriptor *descriptor,
                           char digest[DIGEST_SIZE], int64_t *total, struct error *err)
{
    const char *named = descriptor->digest;
    int64_t size = 0, stated = descriptor->size;
    AUTO_FD int fd = blob_open(store, named, &size, err);
    if (fd < 0 && err->code == ERR_NOT_FOUND)
        return fail(err, ERR_INVALID_ARGUMENT, "the manifest names the blob %s, which is missing", named);
    if (fd < 0)
        return -1;
    if (size != stated)
        return fail(err, ERR_INVALID_ARGUMENT, "the blob %s has %lld bytes, but the manifest says %lld",
                    named, (long long)size, (long long)stated);
    memcpy(digest, named, DIGEST_SIZE);
    *total += size;
    return 0;
}

static int too_many_layers(struct error *err)
{
    return fail(err, ERR_TOO_LARGE, "an image may have at most %d layers", CATALOG_LAYERS_MAX);
}

static int read_layers(const struct image_store *store, const struct oci_document *document,
                       struct manifest *manifest, struct error *err)
{
    const json_t *diff_ids = manifest->parts.rootfs.diff_ids;
    size_t count = document->layers.count;
    if (count > CATALOG_LAYERS_MAX)
        return too_many_layers(err);
    if (count == 0 || !diff_ids)
        return fail(err, ERR_INVALID_ARGUMENT, "the image has no root filesystem");
    if (count != json_array_size(diff_ids))
        return fail(err, ERR_INVALID_ARGUMENT, "the manifest has %zu layers, but the configuration has %zu",
                    count, json_array_size(diff_ids));
    for (size_t i = 0; i < count; i++) {
        struct layer *layer = &manifest->layers[i];
        const char *diff_id = json_string_value(json_array_get(diff_ids, i)) ?: "";
        if (digest_check(diff_id, err) < 0 ||
            read_descriptor(store, &document->layers.items[i], layer->blob, &manifest->size, err) < 0)
            return -1;
        memcpy(layer->diff_id, diff_id, DIGEST_SIZE);
    }
    manifest->count = count;
    return 0;
}

int manifest_read(const struct image_store *store, const char *digest, struct manifest *manifest,
                  struct error *err)
{
    AUTO_RECORD struct oci_document document = {0};
    if (document_read(store, digest, &document, err) < 0)
        return -1;
    if (document.schemaVersion != 2 || !document.config)
        return fail(err, ERR_INVALID_ARGUMENT, "%s is not an image manifest of schema 2", digest);
    manifest->is_docker = strstr(document.config->mediaType, "docker");
    if (read_descriptor(store, document.config, manifest->config_digest, &manifest->size, err) < 0 ||
        blob_read_json(store, manifest->config_digest, &manifest->config, err) < 0)
        return -1;
    record_read(&oci_config_record, manifest->config, &manifest->parts, NULL);
    RECORD_FROM(oci_platform, platform, manifest->config);
    if (!runs_here(&platform))
        return fail(err, ERR_INVALID_ARGUMENT, "the image is for %.32s/%.32s, and this machine is linux/%s",
                    platform.os, platform.architecture, oci_architecture());
    return read_layers(store, &document, manifest, err);
}

void manifest_finish(struct manifest *manifest)
{
    json_decref(TAKE(manifest->config));
    record_clear(&manifest->parts);
}

int manifest_add_layer(struct manifest *manifest, const char *blob, struct error *err)
{
    if (manifest->count == CATALOG_LAYERS_MAX)
        return too_many_layers(err);
    if (digest_check(blob, err) < 0)
        return -1;
    memcpy(manifest->layers[manifest->count++].blob, blob, DIGEST_SIZE);
    return 0;
}

static int describe(const struct image_store *store, const char *digest, bool is_layer,
                    struct oci_descriptor *descriptor, struct error *err)
{
    static const char *const layer_types[] = {[COMPRESSION_NONE] = OCI_LAYER_TYPE,
                                              [COMPRESSION_GZIP] = OCI_LAYER_TYPE "+gzip",
                                              [COMPRESSION_ZSTD] = OCI_LAYER_TYPE "+zstd",
                                              [COMPRESSION_OTHER] = OCI_LAYER_TYPE};
    AUTO_FD int fd = blob_open(store, descriptor->digest = digest, &descriptor->size, err);
    if (fd < 0)
        return -1;
    descriptor->mediaType = is_layer ? layer_types[compression_of(fd)] : OCI_CONFIG_TYPE;
    return 0;
}

json_t *manifest_document(const struct image_store *store, const struct manifest *manifest, struct error *err)
{
    struct oci_descriptor config = {0}, layers[CATALOG_LAYERS_MAX] = {0};
    for (size_t i = 0; i < manifest->count; i++)
        if (describe(store, manifest->layers[i].blob, true, &layers[i], err) < 0)
            return NULL;
    if (describe(store, manifest->config_digest, false, &config, err) < 0)
        return NULL;
    return RECORD_JSON(oci_document, .schemaVersion = 2, OCI_MANIFEST_TYPE, &config,
                       {layers, manifest->count});
}

int manifest_write(const struct image_store *store, const struct manifest *manifest, char digest[DIGEST_SIZE],
                   struct error *err)
{
    AUTO_JSON json_t *document = manifest_document(store, manifest, err);
    return document ? blob_put_json(store, document, digest, err) : -1;
}
