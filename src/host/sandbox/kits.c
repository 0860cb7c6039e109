#include "host/sandbox/kits.h"

#include "host/placement/system.h"
#include "host/sandbox/config.h"
#include "host/sandbox/kit_clash.h"
#include "host/secret_store/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/network/rule.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void add_secrets(json_t *secrets, const char *root, const char *owner, const json_t *ids)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i)) ?: "";
        json_t *secret;
        struct error ignored; /* the keeper reports it */
        if (secret_read(root, owner, id, &secret, &ignored) == 0)
            json_object_set_new(secrets, id, secret);
    }
}

static int resolve(const struct site *site, const json_t *options, struct kit_plan *plan, struct error *err)
{
    if (!json_object_get(options, "kit") && !json_object_get(options, "kit_arg"))
        return 0;
    const json_t *config = site->config;
    AUTO_JSON json_t *own = secret_ids(site->state_root, site->name);
    AUTO_JSON json_t *secrets = json_object();
    add_secrets(secrets, site->state_root, NULL, json_object_get(config, "secrets"));
    add_secrets(secrets, site->state_root, site->name, own);
    const json_t *from_file = json_object_get(options, "untrusted_kits");
    struct kit_request request = {
        .paths = json_object_get(options, "kit"),
        .arguments = json_object_get(options, "kit_arg"),
        .trusted = json_get_bool(options, "trust"),
        .paths_are_real = from_file,
        .allowed = json_get_bool(from_file, "allow_is_fixed")
                       ? json_object_get(json_object_get(config, "network"), "allow")
                       : NULL,
        .own_rules = json_object_get(json_object_get(config, "network"), "allow"),
        .read_only_root = streq(json_get_string(config, "template", ""), "host") ||
                          json_get_bool(json_object_get(config, "image"), "host"),
        .offline = streq(json_get_string(json_object_get(config, "network"), "mode", ""), "none"),
        .secrets = secrets,
    };
    return kit_plan_build(plan, &request, err);
}

/* True if the list lacked it. */
static bool add_rule(json_t *network, const char *name, json_t *rule)
{
    if (!json_object_get(network, name))
        json_object_set_new(network, name, json_array());
    json_t *list = json_object_get(network, name);
    return !json_array_has(list, rule) && json_array_append(list, rule) == 0;
}

static int add_settings(json_t *network, const json_t *kit, bool trusted, struct error *err)
{
    const char *name = json_get_string(kit, "name", "");
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(kit, "ports"), index, item)
        if (config_check_inside_port((int)json_get_integer(item, "port", 0), err) < 0)
            return error_prefix(err, "kit \"%s\": \"ports\"", name);
    json_array_foreach(json_object_get(kit, "allow"), index, item)
        if (add_rule(network, "allow", item) && !trusted)
            add_rule(network, "public_only", item);
    json_array_foreach(json_object_get(kit, "deny"), index, item)
        add_rule(network, "deny", item);
    if (json_array_size(json_object_get(network, "allow")) > RULES_MAX ||
        json_array_size(json_object_get(network, "deny")) > RULES_MAX)
        return fail(err, ERR_TOO_LARGE, "with kit \"%s\", a list has more than %d rules", name, RULES_MAX);
    return 0;
}

int kits_add(const struct site *site, const json_t *options, struct kit_plan *plan, struct error *err)
{
    if (resolve(site, options, plan, err) < 0)
        return -1;
    if (json_array_size(plan->kits) == 0)
        return 0;
    if (is_adopted(site)) {
        fail(err, ERR_UNAVAILABLE,
             "kits need the user agent and its folders, which a container or pod lacks");
        return error_hint(err, "put what the kit installs into the image, or run it locally or over ssh");
    }
    size_t index;
    json_t *kit;
    json_array_foreach(plan->kits, index, kit)
        if (add_settings(json_object_get(site->config, "network"), kit, json_get_bool(options, "trust"),
                         err) < 0)
            return -1;
    if (kit_check_clashes(plan, json_object_get(site->config, "mounts"), err) < 0)
        return -1;
    return json_object_set(site->config, "kits", plan->kits);
}

static int open_folder(int dir_fd, struct error *err)
{
    if (make_folders(dir_fd, KITS_FOLDER, 0700, err) < 0)
        return -1;
    int fd = openat(dir_fd, KITS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot open the sandbox's kits") : fd;
}

int kits_store(const struct site *site, const struct kit_plan *plan, struct error *err)
{
    if (json_array_size(plan->kits) == 0)
        return 0;
    bool durable = !json_get_bool(site->config, "throwaway");
    AUTO_JSON json_t *steps = json_pack("{si sO}", "version", KITS_VERSION, "steps", plan->steps);
    AUTO_FD int folder = open_folder(site->dir_fd, err);
    if (folder < 0 || file_replace(folder, KITS_DATA, plan->data.data, plan->data.length, durable, err) < 0)
        return -1;
    return json_write_file(folder, KITS_STEPS, steps, durable, err);
}

static const char *digest_of(const json_t *kits, const char *name)
{
    for (size_t i = 0; i < json_array_size(kits); i++)
        if (streq(json_get_string(json_array_get(kits, i), "name", ""), name))
            return json_get_string(json_array_get(kits, i), "digest", "");
    return NULL;
}

int kits_satisfy(const struct site *site, const json_t *options, struct error *err)
{
    AUTO_KIT_PLAN struct kit_plan plan = {0};
    if (resolve(site, options, &plan, err) < 0)
        return -1;
    size_t index;
    json_t *kit;
    json_array_foreach(plan.kits, index, kit) {
        const char *name = json_get_string(kit, "name", "");
        const char *digest = digest_of(json_object_get(site->config, "kits"), name);
        if (digest && streq(digest, json_get_string(kit, "digest", "")))
            continue;
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists with another --kit: %s \"%s\"", site->name,
             digest ? "it has other files or arguments for" : "it lacks", name);
        return config_hint_at_change(site->config, "--kit", err);
    }
    return 0;
}

/* These files are only ever replaced, so two sandboxes can share them. */
int kits_copy(int from_dir_fd, int to_dir_fd, struct error *err)
{
    static const char *const files[] = {KITS_FOLDER "/" KITS_STEPS, KITS_FOLDER "/" KITS_DATA,
                                        KITS_FOLDER "/" KITS_PROGRESS};
    if (faccessat(from_dir_fd, KITS_FOLDER, F_OK, 0) < 0 && errno == ENOENT)
        return 0;
    if (make_folders(to_dir_fd, KITS_FOLDER, 0700, err) < 0)
        return -1;
    FOR_EACH(file, files)
        if (linkat(from_dir_fd, *file, to_dir_fd, *file, 0) < 0 && errno != ENOENT)
            return fail_errno(err, "cannot copy %s", *file);
    return 0;
}
