#include "host/image/register.h"

#include "host/image/blob.h"
#include "host/image/manifest.h"
#include "lib/base/text.h"

#include <time.h>

/* In the configuration, so that a snapshot of `host` is still one after an export and an import. */
#define HOST_LABEL "hutch.host"

static bool is_of_host(const struct manifest *manifest)
{
    return json_object_get(manifest->parts.config.Labels, HOST_LABEL);
}

static json_t *environment_of(const struct manifest *manifest)
{
    json_t *env = json_object(), *item;
    size_t index;
    json_array_foreach(manifest->parts.config.Env, index, item) {
        const char *text = json_string_value(item) ?: "", *equals = strchr(text, '=');
        if (equals && equals > text)
            json_object_setn_new(env, text, (size_t)(equals - text), json_string(equals + 1));
    }
    return env;
}

/* An image whose layers are unpacked. */
struct unpacked {
    struct ids ids;
    struct error why_single;
    json_t *folders;
};

static void unpacked_finish(struct unpacked *image)
{
    json_decref(image->folders);
}

static int unpack(const struct image_store *store, struct manifest *manifest, const struct image_config *base,
                  struct unpacked *image, struct error *err)
{
    struct ids most = ids_for_images(&image->why_single);
    image->ids = is_of_host(manifest) ? ids_for_host() : most;
    if (base && ids_parse(base->ids, &image->ids, err) < 0)
        return -1;
    if (image->ids.kind != most.kind)
        fail(&image->why_single, ERR_UNAVAILABLE, "it is a snapshot of a sandbox that had one id");
    return layers_unpack(store, &image->ids, manifest->layers, manifest->count, &image->folders, err);
}

static int write_record(const struct image_store *store, const struct naming *naming, const char *digest,
                        const struct unpacked *image, struct catalog_entry *record, struct error *err)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    if (manifest_read(store, digest, &manifest, err) < 0)
        return -1;
    AUTO_FREE char *ids = ids_name(&image->ids);
    bool host = is_of_host(&manifest);
    AUTO_STRV char **layers = json_to_strv(image->folders);
    AUTO_JSON json_t *env = environment_of(&manifest);
    AUTO_JSON json_t *why = image->ids.kind == IDS_SINGLE && !host ? error_to_json(&image->why_single) : NULL;
    AUTO_JSON json_t *made = RECORD_JSON(
        catalog_entry, .version = CATALOG_VERSION, .name = naming->name, .id = digest, .created = time(NULL),
        .size = manifest.size, .host = host, .ids = ids, .env = env, .layers = (const char *const *)layers,
        .why_one_id = why, .source = naming->source, .mirror = naming->mirror);
    return image_store_flush(store, err) ?: naming_commit(store, naming, made, err) ?: record_read(&catalog_entry_record, made, record, err);
}

int image_register(const struct image_store *store, const struct naming *naming, const char *manifest_digest,
                   struct catalog_entry *record, struct error *err)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    __attribute__((cleanup(unpacked_finish))) struct unpacked image = {0};
    if (manifest_read(store, manifest_digest, &manifest, err) < 0 ||
        unpack(store, &manifest, NULL, &image, err) < 0)
        return -1;
    return write_record(store, naming, manifest_digest, &image, record, err);
}

static json_t *new_config(bool host)
{
    json_t *settings = host ? json_pack("{s:{s:s}}", "Labels", HOST_LABEL, "true") : json_object();
    return json_pack("{s:s, s:s, s:o, s:{s:s, s:[]}}", "architecture", oci_architecture(), "os", "linux",
                     "config", settings, "rootfs", "type", "layers", "diff_ids");
}

/* Other tools want as many steps in a history, if there is one, as there are layers. */
static int write_config(const struct image_store *store, struct manifest *manifest, struct error *err)
{
    json_array_append_new(manifest->parts.rootfs.diff_ids,
                          json_string(manifest->layers[manifest->count - 1].diff_id));
    json_array_append_new(manifest->parts.history, json_pack("{s:s}", "created_by", "hutch snapshot"));
    return blob_put_json(store, manifest->config, manifest->config_digest, err);
}

int image_compose(const struct image_store *store, const struct naming *naming,
                  const struct composition *composition, struct catalog_entry *record, struct error *err)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    const struct image_config *base = composition->base;
    if (base && manifest_read(store, base->id ?: "", &manifest, err) < 0)
        return -1;
    if (!base)
        record_read(&oci_config_record, manifest.config = new_config(composition->host), &manifest.parts,
                    NULL);
    /* Unpacking comes first, as it finds the diff id. */
    __attribute__((cleanup(unpacked_finish))) struct unpacked image = {0};
    if (manifest_add_layer(&manifest, composition->layer, err) < 0 ||
        unpack(store, &manifest, base, &image, err) < 0)
        return -1;
    char digest[DIGEST_SIZE];
    if (write_config(store, &manifest, err) < 0 || manifest_write(store, &manifest, digest, err) < 0)
        return -1;
    return write_record(store, naming, digest, &image, record, err);
}
