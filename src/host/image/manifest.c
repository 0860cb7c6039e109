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
static bool runs_here(const json_t *platform)
{
    const char *os = json_get_string(platform, "os", "");
    const char *architecture = json_get_string(platform, "architecture", "");
    return (!*os || streq(os, "linux")) && (!*architecture || streq(architecture, oci_architecture()));
}

/* Higher is better, and 0 is no use. A variant such as amd64's v3 needs instructions that we may lack. */
static int rank(const json_t *platform)
{
    if (!runs_here(platform))
        return 0;
    if (!platform)
        return 1;
    const char *variant = json_get_string(platform, "variant", "");
    return !*variant || streq(variant, "v1") || streq(variant, "v7") || streq(variant, "v8") ? 3 : 2;
}

const json_t *index_choose(const json_t *index, struct error *err)
{
    AUTO_BUF struct buf others = {0};
    const json_t *best = NULL, *descriptor;
    int best_rank = 0;
    size_t i;
    json_array_foreach(json_object_get(index, "manifests"), i, descriptor) {
        const json_t *platform = json_object_get(descriptor, "platform");
        if (rank(platform) > best_rank) {
            best = descriptor;
            best_rank = rank(platform);
        }
        const char *os = json_get_string(platform, "os", "unknown");
        if (!streq(os, "unknown") && others.length < sizeof(err->message))
            buf_printf(&others, "%s%.32s/%.32s", others.length ? ", " : "", os,
                       json_get_string(platform, "architecture", ""));
    }
    if (!best)
        fail(err, ERR_NOT_FOUND, "the image is not made for linux/%s; it has %s", oci_architecture(),
             others.length ? buf_text(&others) : "no platform");
    return best;
}

static int read_descriptor(const struct image_store *store, const json_t *descriptor,
                           char digest[DIGEST_SIZE], int64_t *total, struct error *err)
{
    const char *named = json_get_string(descriptor, "digest", "");
    int64_t size = 0, stated = json_get_integer(descriptor, "size", -1);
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

static int read_layers(const struct image_store *store, const json_t *descriptors, struct manifest *manifest,
                       struct error *err)
{
    const json_t *diff_ids = json_object_get(json_object_get(manifest->config, "rootfs"), "diff_ids");
    size_t count = json_array_size(descriptors);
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
            read_descriptor(store, json_array_get(descriptors, i), layer->blob, &manifest->size, err) < 0)
            return -1;
        memcpy(layer->diff_id, diff_id, DIGEST_SIZE);
    }
    manifest->count = count;
    return 0;
}

int manifest_read(const struct image_store *store, const char *digest, struct manifest *manifest,
                  struct error *err)
{
    AUTO_JSON json_t *document = NULL;
    if (blob_read_json(store, digest, &document, err) < 0)
        return -1;
    const json_t *config = json_object_get(document, "config");
    if (json_get_integer(document, "schemaVersion", 0) != 2 || !config)
        return fail(err, ERR_INVALID_ARGUMENT, "%s is not an image manifest of schema 2", digest);
    manifest->is_docker = strstr(json_get_string(config, "mediaType", ""), "docker");
    if (read_descriptor(store, config, manifest->config_digest, &manifest->size, err) < 0 ||
        blob_read_json(store, manifest->config_digest, &manifest->config, err) < 0)
        return -1;
    if (!runs_here(manifest->config))
        return fail(err, ERR_INVALID_ARGUMENT, "the image is for %.32s/%.32s, and this machine is linux/%s",
                    json_get_string(manifest->config, "os", ""),
                    json_get_string(manifest->config, "architecture", ""), oci_architecture());
    return read_layers(store, json_object_get(document, "layers"), manifest, err);
}

void manifest_finish(struct manifest *manifest)
{
    json_decref(TAKE(manifest->config));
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

static json_t *describe(const struct image_store *store, const char *digest, const char *type,
                        struct error *err)
{
    static const char *const suffixes[] = {[COMPRESSION_NONE] = "",
                                           [COMPRESSION_GZIP] = "+gzip",
                                           [COMPRESSION_ZSTD] = "+zstd",
                                           [COMPRESSION_OTHER] = ""};
    int64_t size = 0;
    AUTO_FD int fd = blob_open(store, digest, &size, err);
    if (fd < 0)
        return NULL;
    return json_pack("{s:s+, s:s, s:I}", "mediaType", type, suffixes[compression_of(fd)], "digest", digest,
                     "size", (json_int_t)size);
}

json_t *manifest_document(const struct image_store *store, const struct manifest *manifest, struct error *err)
{
    AUTO_JSON json_t *layers = json_array();
    for (size_t i = 0; i < manifest->count; i++)
        if (json_array_append_new(layers, describe(store, manifest->layers[i].blob, OCI_LAYER_TYPE, err)) < 0)
            return NULL;
    json_t *config = describe(store, manifest->config_digest, OCI_CONFIG_TYPE, err);
    if (!config)
        return NULL;
    return json_pack("{s:i, s:s, s:o, s:O}", "schemaVersion", 2, "mediaType", OCI_MANIFEST_TYPE, "config",
                     config, "layers", layers);
}

int manifest_write(const struct image_store *store, const struct manifest *manifest, char digest[DIGEST_SIZE],
                   struct error *err)
{
    AUTO_JSON json_t *document = manifest_document(store, manifest, err);
    return document ? blob_put_json(store, document, digest, err) : -1;
}
