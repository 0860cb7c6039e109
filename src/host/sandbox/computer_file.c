/* The top of a computer file, which an agent may have written: options, and what needs --trust. */
#include "host/sandbox/config.h"

#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/computer/keys.h"
#include "model/operations/trust.h"

#include <libgen.h>

enum {
    KEY_NAME,
    KEY_SCREEN,
    KEY_DESKTOP,
    KEY_APPS,
    KEY_COUNT
};

static const struct param own_keys[KEY_COUNT + 1] = {
    [KEY_NAME] = {"name", PARAM_NAME},
    [KEY_SCREEN] = {"screen"},
    [KEY_DESKTOP] = {"desktop"},
    [KEY_APPS] = {"apps"},
};

struct reader {
    const char *folder; /* the file's, as the caller wrote it */
    const json_t *arguments;
    struct args_sandbox_options given; /* among them */
    bool has_allow_key;
};

/* Variables and deny rules add up. Any other option on the command line replaces the file's. */
static bool is_overridden(const struct reader *reader, const struct param *param)
{
    if (param->type == PARAM_VARIABLES || streq(param->name, "deny"))
        return false;
    if (streq(param->name, "net") && reader->given.allow)
        return true; /* --allow alone asks for an allowlist, which the file must not widen */
    if (streq(param->name, "allow") && streq(reader->given.net ?: "", "none"))
        return true;
    return json_object_get(reader->arguments, param->name);
}

static int anchor_path(const struct reader *reader, bool is_mount, char **word, struct error *err)
{
    bool at_home = **word == '~' && strchr("/:", (*word)[1]);
    if (**word == '/' || !**word || **word == ':')
        return 0;
    const char *base = at_home ? getenv("HOME") : reader->folder;
    if (!base)
        return fail(err, ERR_INVALID_ARGUMENT, "~ stands for $HOME, which is not set");
    if (is_mount && strchr(base, ':'))
        return fail(err, ERR_INVALID_ARGUMENT, "cannot mount from %s, whose path has a colon", base);
    AUTO_FREE char *old = *word;
    *word = at_home ? xasprintf("%s%s", base, old + 1) : xasprintf("%s/%s", base, old);
    return 0;
}

/* A kit's files are copied into the sandbox. What is handed on has no links, and is opened so. */
static int confine_kit(const struct reader *reader, char **word, struct error *err)
{
    AUTO_FREE char *folder = realpath(reader->folder, NULL);
    AUTO_FREE char *kit = folder ? realpath(*word, NULL) : NULL;
    if (!kit)
        return fail_errno(err, "cannot find the kit %s", *word);
    if (!path_is_within(kit, folder)) {
        fail(err, ERR_DENIED, "a file cannot ask for the kit %s: it lies outside the file's folder", kit);
        return error_hint(err, "if you want it, name it with --kit");
    }
    free(*word);
    *word = TAKE(kit);
    return 0;
}

/* Creating the sandbox would find the same faults, but no longer know their lines. */
static int try_alone(const struct param *param, const char *word, struct error *err)
{
    AUTO_JSON json_t *options = json_object();
    AUTO_JSON json_t *wanted = NULL;
    return param_parse(param, word, options, err) < 0 ? error_prefix(err, "%s", param->flag ?: param->name)
                                                      : config_from_options(options, &wanted, err);
}

static int admit(void *context, const struct param *param, char **word, struct error *err)
{
    const struct reader *reader = context;
    if (is_overridden(reader, param))
        return 0;
    /* The command line has the value that the file leaves out, and merge() keeps that one. */
    if (param->type == PARAM_VARIABLES &&
        json_object_get(json_object_get(reader->arguments, param->name), *word)) {
        AUTO_FREE char *name = *word;
        *word = xasprintf("%s=", name);
    }
    AUTO_FREE char *flag = param_label(param);
    if (!reader->given.trust && trust_check_file(param, *word, err) < 0)
        return error_hint(
            err, "an agent may have edited the file. If you want this, give it yourself with %s", flag);
    bool is_mount = streq(param->name, "mount"), is_kit = streq(param->name, "kit");
    if ((is_mount || is_kit) && anchor_path(reader, is_mount, word, err) < 0)
        return -1;
    if (is_kit)
        return reader->given.trust ? 0 : confine_kit(reader, word, err);
    return streq(param->name, "kit_arg") ? 0 : try_alone(param, *word, err);
}

/* A sandbox's name brings its files, mounts and secrets with it, and secrets may be set before it exists. */
static int check_name_is_ours(const struct node *node, const char *name, const char *file, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    const char *root = store_root(err);
    bool exists = root && site_open(&site, name, false, err) == 0 && site_load(&site, err) == 0;
    if (!root || (!exists && err->code != ERR_NOT_FOUND))
        return -1;
    AUTO_JSON json_t *secrets = secret_ids(root, name);
    if (exists ? streq(site.settings->computer_file ?: "", file) : json_array_size(secrets) == 0)
        return 0;
    fail(err, ERR_DENIED, "a file cannot ask for the name \"%s\": %s", name,
         exists ? "that sandbox was not made from this file" : "a secret is set for it");
    error_hint(err, "give a name on the command line: that one if you mean it, or another");
    return node_locate(node, err);
}

static int read_options(struct reader *reader, const struct node *root, const struct node **own,
                        json_t *options, struct error *err)
{
    FOR_EACH_CHILD(node, root) {
        const struct param *params = key_param(own_keys, node) ? own_keys : sandbox_options;
        const struct param *param = key_param(params, node);
        if (!param)
            return key_fail_unknown(node, own_keys, sandbox_options, err);
        if (key_check_once(params, root, node, err) < 0)
            return -1;
        if (params == own_keys)
            own[param - own_keys] = node;
        else if (key_read(param, node, admit, reader, options, err) < 0)
            return -1;
        else if (is_overridden(reader, param))
            json_object_del(options, param->name);
        else
            reader->has_allow_key |= streq(param->name, "allow");
    }
    return 0;
}

static void merge(json_t *arguments, json_t *options)
{
    const char *name;
    json_t *value;
    json_object_foreach(options, name, value) {
        json_t *given = json_object_get(arguments, name);
        if (!given)
            json_object_set(arguments, name, value);
        else if (json_is_array(given))
            json_array_extend(given, value);
        else
            json_object_update_missing(given, value);
    }
}

static int apply(const char *path, const struct node *root, json_t *arguments, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_JSON json_t *options = json_object();
    RECORD_FROM(args_sandbox_options, given, arguments);
    RECORD_FROM(args_start, start, arguments);
    struct reader reader = {dirname(copy), arguments, given};
    const struct node *own[KEY_COUNT] = {0};
    if (node_expect(root, NODE_MAP, err) < 0 || read_options(&reader, root, own, options, err) < 0 ||
        (own[KEY_NAME] && key_read(&own_keys[KEY_NAME], own[KEY_NAME], NULL, NULL, options, err) < 0))
        return -1;
    if (start.name)
        json_object_del(options, "name");
    json_t *computer = computer_read_apps(own[KEY_SCREEN], own[KEY_DESKTOP], own[KEY_APPS], given.trust, err);
    if (!computer)
        return -1;
    json_object_update_new(
        options, json_pack("{so so}", "computer", computer, "computer_file", json_bytes(real ?: path)));

    RECORD_FROM(args_sandbox_options, wanted, options);
    const char *name = start.name || !own[KEY_NAME] ? NULL : own[KEY_NAME]->text;
    /* An allowlist with nothing on it is still one. */
    if (reader.has_allow_key && !wanted.allow && !wanted.net)
        json_object_set_new(options, "net", json_string("allowlist"));
    if (!given.trust && name && check_name_is_ours(own[KEY_NAME], name, real ?: path, err) < 0)
        return -1;
    if (!given.trust && wanted.allow)
        json_object_set_new(options, "public_only", json_from_strv((char *const *)wanted.allow));
    if (!given.trust && wanted.kit)
        json_object_update_new(
            options, json_pack("{sb sb}", "untrusted_kits", true, "allow_is_fixed", given.allow != NULL));
    merge(arguments, options);
    return 0;
}

int computer_file_apply(const char *path, json_t *arguments, struct error *err)
{
    struct node *root = yaml_load(path, err);
    int result = root ? apply(path, root, arguments, err) : -1;
    node_free(root);
    return result;
}
