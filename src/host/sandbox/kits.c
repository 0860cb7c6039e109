#include "host/sandbox/kits.h"

#include "host/sandbox/config.h"
#include "host/secret_store/store.h"
#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/network/rule.h"
#include "model/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void add_secrets(json_t *secrets, const char *root, const char *owner, const char *const *ids)
{
    FOR_EACH_STRING(id, ids) {
        AUTO_RECORD struct secret secret = {0};
        struct error ignored; /* the keeper reports it */
        if (secret_load(root, owner, *id, &secret, &ignored) == 0)
            json_object_set_new(secrets, *id,
                                RECORD_JSON(secret, .hosts = secret.hosts, .header = secret.header));
    }
}

static json_t *list_of(const char *const *texts)
{
    return texts ? json_from_strv((char *const *)texts) : json_array();
}

static int resolve(const struct site *site, const struct args_sandbox_options *options, struct kit_plan *plan,
                   struct error *err)
{
    if (!options->kit && !options->kit_arg)
        return 0;
    const struct config *config = site->settings;
    AUTO_JSON json_t *own = secret_ids(site->state_root, site->name);
    AUTO_STRV char **own_ids = json_to_strv(own);
    AUTO_JSON json_t *secrets = json_object();
    add_secrets(secrets, site->state_root, NULL, config->secrets);
    add_secrets(secrets, site->state_root, site->name, (const char *const *)own_ids);
    struct kit_request request = {
        .paths = options->kit,
        .arguments = options->kit_arg,
        .trusted = options->trust,
        .paths_are_real = options->untrusted_kits,
        .own_rules = config->network.allow,
        .only_own_rules = options->allow_is_fixed && config->network.allow,
        .read_only_root = streq(config->template, "host") || (config->image && config->image->host),
        .offline = streq(config->network.mode, "none"),
        .secrets = secrets,
    };
    return kit_plan_build(plan, &request, err);
}

/* Those that `list` lacked also go into `also`, which may be NULL. */
static void add_rules(json_t *list, json_t *also, const char *const *rules)
{
    for (; *rules; rules++) {
        AUTO_JSON json_t *rule = json_string(*rules);
        if (!json_array_has(list, rule) && json_array_append(list, rule) == 0 && !json_array_has(also, rule))
            json_array_append(also, rule);
    }
}

static char **unless_empty(const json_t *list)
{
    return json_array_size(list) > 0 ? json_to_strv(list) : NULL;
}

static int add_settings(const struct site *site, bool trusted, struct error *err)
{
    struct config changed = *site->settings;
    AUTO_JSON json_t *allow = list_of(changed.network.allow), *deny = list_of(changed.network.deny);
    AUTO_JSON json_t *public_only = list_of(changed.network.public_only);
    FOR_EACH_ITEM(kit, changed.kits) {
        FOR_EACH_ITEM(port, kit->ports)
            if (config_check_inside_port((int)port->port, err) < 0)
                return error_prefix(err, "kit \"%s\": \"ports\"", kit->name);
        add_rules(allow, trusted ? NULL : public_only, kit->allow);
        add_rules(deny, NULL, kit->deny);
        if (json_array_size(allow) > RULES_MAX || json_array_size(deny) > RULES_MAX)
            return fail(err, ERR_TOO_LARGE, "with kit \"%s\", a list has more than %d rules", kit->name,
                        RULES_MAX);
    }
    AUTO_STRV char **allowed = unless_empty(allow), **denied = unless_empty(deny),
                   **public = unless_empty(public_only);
    changed.network.allow = (const char *const *)allowed;
    changed.network.deny = (const char *const *)denied;
    changed.network.public_only = (const char *const *)public;
    site_amend(site, &changed);
    return 0;
}

int kits_adopt(const struct site *site, const struct kit_plan *plan, struct error *err)
{
    AUTO_JSON json_t *part = json_pack("{sO}", "kits", plan->kits);
    RECORD_FROM(config, with_kits, part);
    struct config changed = *site->settings;
    changed.kits = with_kits.kits;
    site_amend(site, &changed);
    return kits_check_clashes(plan, site->settings, err);
}

int kits_add(const struct site *site, const struct args_sandbox_options *options, struct kit_plan *plan,
             struct error *err)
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
    return kits_adopt(site, plan, err) ?: add_settings(site, options->trust, err);
}

int kits_store(const struct site *site, const struct kit_plan *plan, struct error *err)
{
    if (json_array_size(plan->kits) == 0)
        return 0;
    bool durable = !site->settings->throwaway;
    AUTO_JSON json_t *steps = json_pack("{si sO}", "version", KITS_VERSION, "steps", plan->steps);
    if (make_folders(site->dir_fd, KITS_FOLDER, 0700, err) < 0)
        return -1;
    AUTO_FD int folder = openat(site->dir_fd, KITS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail_errno(err, "cannot open the sandbox's kits");
    if (file_replace(folder, KITS_DATA, plan->data.data, plan->data.length, durable, err) < 0)
        return -1;
    return json_write_file(folder, KITS_STEPS, steps, durable, err);
}

int kits_satisfy(const struct site *site, const struct args_sandbox_options *options, struct error *err)
{
    AUTO_KIT_PLAN struct kit_plan plan = {0};
    if (resolve(site, options, &plan, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(plan.kits); i++) {
        RECORD_FROM(kit_config, kit, json_array_get(plan.kits, i));
        const char *digest = NULL;
        FOR_EACH_ITEM(had, site->settings->kits)
            digest = streq(had->name, kit.name) ? had->digest : digest;
        if (digest && streq(digest, kit.digest))
            continue;
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists with another --kit: %s \"%s\"", site->name,
             digest ? "it has other files or arguments for" : "it lacks", kit.name);
        return config_hint_at_change(site, "--kit", err);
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
