#include "host/image/register.h"

#include "host/image/blob.h"
#include "host/image/manifest.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* In the configuration, so that a snapshot of `host` is still one after an export and an import. */
#define HOST_LABEL "hutch.host"

enum {
    LOCK_SECONDS = 60
};

/* A record that cannot be read, such as a newer Hutch's, holds its name too. */
int naming_check(const struct image_store *store, const struct naming *naming, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    if (naming->force ||
        (catalog_load(store->state_root, naming->name, &record, err) < 0 && err->code == ERR_NOT_FOUND))
        return 0;
    const char *source = record.source;
    if (source && naming->source && streq(source, naming->source))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "image \"%s\" exists already%s%s, and is not replaced without --force",
         naming->name, source ? ", from " : "", source ?: "");
    return error_hint(err, "%sfirst keep a copy: hutch image export %s FILE",
                      naming->source ? "" : "use another name, or ", naming->name);
}

/* Checks again and writes the record, in one step. */
static int naming_commit(const struct image_store *store, const struct naming *naming, const json_t *record,
                         struct error *err)
{
    AUTO_FD int names = openat(store->dir_fd, "names", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (names < 0)
        return fail_errno(err, "cannot open the image store in %s", store->state_root);
    interrupt_after(LOCK_SECONDS);
    int locked = flock(names, LOCK_EX);
    alarm(0);
    if (locked < 0)
        return fail(err, ERR_TIMEOUT, "another command is still writing an image's record");
    AUTO_FREE char *path = catalog_record_path(naming->name);
    return naming_check(store, naming, err) ?: json_write_file(store->dir_fd, path, record, true, err);
}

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

static json_t *new_config(bool host)
{
    json_t *settings = host ? json_pack("{s:{s:s}}", "Labels", HOST_LABEL, "true") : json_object();
    return json_pack("{s:s, s:s, s:o, s:{s:s, s:[]}}", "architecture", oci_architecture(), "os", "linux",
                     "config", settings, "rootfs", "type", "layers", "diff_ids");
}

/* Stores the documents of an image whose top layer is new, and reads them back. */
static int write_documents(const struct image_store *store, struct manifest *manifest,
                           char digest[DIGEST_SIZE], struct error *err)
{
    json_array_append_new(manifest->parts.rootfs.diff_ids,
                          json_string(manifest->layers[manifest->count - 1].diff_id));
    /* Other tools want as many steps in a history, if there is one, as there are layers. */
    json_array_append_new(manifest->parts.history, json_pack("{s:s}", "created_by", "hutch snapshot"));
    if (blob_put_json(store, manifest->config, manifest->config_digest, err) < 0 ||
        manifest_write(store, manifest, digest, err) < 0)
        return -1;
    manifest_finish(manifest);
    manifest->size = 0;
    return manifest_read(store, digest, manifest, err);
}

/* Without a `digest`, the manifest is written here: after the unpacking, which finds its last diff id. */
static int unpack_and_name(const struct image_store *store, const struct naming *naming,
                           struct manifest *manifest, const char *digest, const struct image_config *base,
                           struct catalog_entry *record, struct error *err)
{
    struct error why_single;
    bool host = is_of_host(manifest);
    struct ids most = ids_for_images(&why_single), ids = host ? ids_for_host() : most;
    if (base && ids_parse(base->ids, &ids, err) < 0)
        return -1;
    if (ids.kind != most.kind)
        fail(&why_single, ERR_UNAVAILABLE, "it is a snapshot of a sandbox that had one id");

    AUTO_JSON json_t *folders = NULL;
    char written[DIGEST_SIZE];
    if (layers_unpack(store, &ids, manifest->layers, manifest->count, &folders, err) < 0 ||
        (!digest && write_documents(store, manifest, written, err) < 0))
        return -1;

    AUTO_FREE char *ids_text = ids_name(&ids);
    AUTO_STRV char **layers = json_to_strv(folders);
    AUTO_JSON json_t *env = environment_of(manifest);
    AUTO_JSON json_t *why = ids.kind == IDS_SINGLE && !host ? error_to_json(&why_single) : NULL;
    AUTO_JSON json_t *made =
        RECORD_JSON(catalog_entry, .version = CATALOG_VERSION, .name = naming->name, .id = digest ?: written,
                    .created = time(NULL), .size = manifest->size, .host = host, .ids = ids_text, .env = env,
                    .layers = (const char *const *)layers, .why_one_id = why, .source = naming->source,
                    .mirror = naming->mirror);
    if (image_store_flush(store, err) < 0 || naming_commit(store, naming, made, err) < 0)
        return -1;
    return record_read(&catalog_entry_record, made, record, err);
}

int image_register(const struct image_store *store, const struct naming *naming, const char *manifest_digest,
                   struct catalog_entry *record, struct error *err)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    return manifest_read(store, manifest_digest, &manifest, err)
               ?: unpack_and_name(store, naming, &manifest, manifest_digest, NULL, record, err);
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
    return manifest_add_layer(&manifest, composition->layer, err)
               ?: unpack_and_name(store, naming, &manifest, NULL, base, record, err);
}
