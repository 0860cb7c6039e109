/* A computer file's screen and apps, as the requests that start them. */
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/computer/keys.h"
#include "model/operations/trust.h"
#include "model/options/config.h"
#include "model/protocol/guest.h"

enum {
    APPS_MAX = 64,
    CHECKS_MAX = 32,
    TIMEOUT_MAX_MS = 3600000,
};

/* PARAM_OBJECT marks what is not a word. */
static const struct param command_keys[] = {
    {"name", PARAM_NAME},
    {"command", PARAM_OBJECT},
    {"ready", PARAM_OBJECT},
    {"restart", PARAM_TEXT, .choices = "never|on-failure|always"},
    {"timeout_ms", PARAM_DURATION, .flag = "timeout", .fallback = "30s", .max = TIMEOUT_MAX_MS},
    {"env", PARAM_VARIABLES, .placeholder = "K=V", .trust = TRUST_ANYONE},
    {"cwd", PARAM_TEXT, .flag = "workdir"},
    {"user", PARAM_TEXT, .choices = "agent|root"},
    {0},
};

static const struct param check_keys[] = {
    {"port", PARAM_INTEGER, .min = 1, .max = 65535},
    {"socket", PARAM_TEXT},
    {"http", PARAM_TEXT},
    {"file", PARAM_TEXT},
    {"output", PARAM_TEXT},
    {"command", PARAM_OBJECT},
    {"final", PARAM_BOOL},
    {0},
};

static const struct param screen_key = {"screen", PARAM_TEXT, .choices = "page|desktop|none"};

/* Services and logs of Hutch's own. */
static const char *const reserved_names[] = {"browser", "ide", "desktop", "display", "exec", "kit"};

struct reader {
    bool trusted;
    json_t *apps;               /* by name, in the order of starting */
    const struct node *browser; /* where the file names it */
    bool live;
};

static int judge_option(void *context, const struct param *param, char **word, struct error *err)
{
    const struct reader *reader = context;
    if (reader->trusted || trust_check_file(param, *word, err) == 0)
        return 0;
    return error_hint(
        err, "an agent may have edited the file. If you want this, take it out of the file, and %s",
        param->type == PARAM_VARIABLES ? "give the sandbox that variable with --env"
                                       : "give it to `hutch browser start` or `hutch desktop start`");
}

/* All else about a command stays inside the sandbox. */
static int judge_variable(void *context, const struct param *param, char **word, struct error *err)
{
    return param->type == PARAM_VARIABLES ? judge_option(context, param, word, err) : 0;
}

/* A list is run as it is, and a string by the shell. */
static int read_argv(const struct node *node, json_t *argv, struct error *err)
{
    if (node->kind == NODE_SCALAR && *node->text) {
        AUTO_JSON json_t *shell = json_pack("[sso]", "/bin/sh", "-c", json_bytes(node->text));
        return json_array_extend(argv, shell);
    }
    if (node->kind != NODE_LIST || node->count == 0)
        return node_fail(node, err, "a command is a line for the shell, or a list of arguments");
    FOR_EACH_CHILD(item, node) {
        if (node_expect(item, NODE_SCALAR, err) < 0)
            return -1;
        json_array_append_new(argv, json_bytes(item->text));
    }
    return 0;
}

static int read_checks(struct reader *reader, const struct node *node, json_t *checks, struct error *err);

/* `map` may be NULL or empty. */
static int read_map(struct reader *reader, const struct node *map, const struct param *params,
                    key_filter_fn *filter, json_t *values, struct error *err)
{
    if (map && map->kind != NODE_NULL && node_expect(map, NODE_MAP, err) < 0)
        return -1;
    FOR_EACH_CHILD(node, map) {
        const struct param *param = key_param(params, node);
        if (!param)
            return key_fail_unknown(node, params, NULL, err);
        if (key_check_once(params, map, node, err) < 0)
            return -1;
        json_t *list = param->type == PARAM_OBJECT ? json_array() : NULL;
        if (list)
            json_object_set_new(values, param->name, list);
        if ((!list                         ? key_read(param, node, filter, reader, values, err)
             : streq(param->name, "ready") ? read_checks(reader, node, list, err)
                                           : read_argv(node, list, err)) < 0)
            return -1;
    }
    return 0;
}

static int check_check(const struct node *node, json_t *check, struct error *err)
{
    RECORD_FROM(guest_check, typed, check);
    const char *key, *http = typed.http;
    json_t *value;
    size_t kinds = 0;
    json_object_foreach(check, key, value) {
        kinds += !streq(key, "final") && !streq(key, "http");
        if (json_is_string(value) && json_string_length(value) == 0)
            return node_fail(node, err, "the %s of a check cannot be empty", key);
    }
    if (http && (*http != '/' || strpbrk(http, " \r\n") || !(typed.port || typed.socket))) {
        node_fail(node, err, "an http check takes a path, and a port or a socket");
        return error_hint(err, "write it like {http: /health, port: 8000}");
    }
    if (kinds != 1)
        return node_fail(node, err, "a check takes exactly one of port, socket, file, output and command");
    return 0;
}

static int read_checks(struct reader *reader, const struct node *node, json_t *checks, struct error *err)
{
    size_t count = node->kind == NODE_LIST ? node->count : node->kind != NODE_NULL;
    if (count > CHECKS_MAX)
        return node_fail(node, err, "an app can have at most %d checks", CHECKS_MAX);
    for (size_t i = 0; i < count; i++) {
        const struct node *item = node->kind == NODE_LIST ? &node->children[i] : node;
        json_t *check = json_object();
        json_array_append_new(checks, check);
        if (read_map(reader, item, check_keys, NULL, check, err) < 0 || check_check(item, check, err) < 0)
            return -1;
    }
    return 0;
}

static int add(struct reader *reader, const struct node *node, const char *name, const char *operation,
               json_t *arguments, struct error *err)
{
    if (json_object_get(reader->apps, name))
        return node_fail(node, err, "a computer can have only one \"%s\"", name);
    return json_object_set_new(
        reader->apps, name, RECORD_JSON(app_config, .name = name, .op = operation, .arguments = arguments));
}

static int add_built_in(struct reader *reader, const struct node *node, const char *name,
                        const struct node *options, struct error *err)
{
    AUTO_FREE char *operation = xasprintf("%s_start", name);
    AUTO_JSON json_t *arguments = json_object();
    if (read_map(reader, options, operation_find(operation)->params, judge_option, arguments, err) < 0)
        return -1;
    if (check_profile_options(arguments, err) < 0)
        return node_locate(node, err);
    if (streq(name, "browser")) {
        reader->browser = node;
        RECORD_FROM(args_browser_start, browser, arguments);
        reader->live = browser.live;
    }
    return add(reader, node, name, operation, arguments, err);
}

static int check_app_name(const struct node *node, const char *name, struct error *err)
{
    if (check_name(name, err) < 0)
        return node_locate(node, err);
    if (strchr(name, '.'))
        return node_fail(node, err, "the name of an app cannot have a dot");
    FOR_EACH(reserved, reserved_names)
        if (streq(name, *reserved))
            return node_fail(node, err, "the name \"%s\" is kept for Hutch's own service", name);
    return 0;
}

/* Without `key`, the map holds the name. */
static int add_command(struct reader *reader, const char *key, const struct node *map, struct error *err)
{
    AUTO_JSON json_t *values = json_object();
    if (read_map(reader, map, command_keys, judge_variable, values, err) < 0)
        return -1;
    const char *name = json_get_string(values, "name", key);
    json_t *command = json_object_get(values, "command");
    if (!name || !command) {
        node_fail(map, err, "this app needs a %s", name ? "command" : "name");
        return error_hint(err, "only browser and ide are built in");
    }
    if (key && !streq(key, name))
        return node_fail(map, err, "this app has two names, \"%.100s\" and \"%s\"", key, name);
    if (check_app_name(map, name, err) < 0)
        return -1;
    AUTO_JSON json_t *arguments = params_select(command_keys, values, true);
    json_object_set_new(arguments, "name", json_string(name));
    json_object_set(arguments, "argv", command);
    json_object_del(arguments, "command");
    return add(reader, map, name, "service_start", arguments, err);
}

static const char *built_in(const char *word)
{
    return strcasecmp(word, "browser") == 0 ? "browser" : strcasecmp(word, "ide") == 0 ? "ide" : NULL;
}

/* `node` is a member of a map, whose key names the app. */
static int add_named(struct reader *reader, const struct node *node, struct error *err)
{
    return built_in(node->key) ? add_built_in(reader, node, built_in(node->key), node, err)
                               : add_command(reader, node->key, node, err);
}

static int add_item(struct reader *reader, const struct node *item, struct error *err)
{
    if (item->kind == NODE_SCALAR && built_in(item->text))
        return add_built_in(reader, item, built_in(item->text), NULL, err);
    if (item->kind != NODE_MAP)
        return node_fail(item, err, "an app is browser, ide, or a map with a name and a command");
    if (item->count == 1 && !key_param(command_keys, item->children))
        return add_named(reader, item->children, err);
    return add_command(reader, NULL, item, err);
}

static int add_all(struct reader *reader, const struct node *apps, struct error *err)
{
    if (!apps || apps->kind == NODE_NULL)
        return 0;
    if (apps->kind != NODE_MAP && node_expect(apps, NODE_LIST, err) < 0)
        return -1;
    if (apps->count > APPS_MAX)
        return node_fail(apps, err, "a computer can have at most %d apps", APPS_MAX);
    FOR_EACH_CHILD(node, apps)
        if ((apps->kind == NODE_MAP ? add_named(reader, node, err) : add_item(reader, node, err)) < 0)
            return -1;
    return 0;
}

static int check_screen(const struct reader *reader, const char *kind, const struct node *screen,
                        struct error *err)
{
    if (streq(kind, "page") && !reader->browser) {
        node_fail(screen, err, "a page screen needs exactly one browser among the apps");
        return error_hint(err, "add \"- browser\" under apps");
    }
    if (streq(kind, "page") && reader->live) {
        node_fail(reader->browser, err, "a page screen is headless, so its browser cannot be live");
        return error_hint(err, "for a screen that a person can watch, write screen: desktop");
    }
    if (streq(kind, "none") && reader->browser) {
        node_fail(reader->browser, err, "a browser needs a screen");
        return error_hint(err, "write screen: page or screen: desktop");
    }
    return 0;
}

json_t *computer_read_apps(const struct node *screen, const struct node *desktop, const struct node *apps,
                           bool trusted, struct error *err)
{
    AUTO_JSON json_t *by_name = json_object();
    AUTO_JSON json_t *given = json_object();
    struct reader reader = {trusted, by_name};
    if (screen && key_read(&screen_key, screen, NULL, NULL, given, err) < 0)
        return NULL;
    RECORD_FROM(computer_config, computer, given);
    bool on_desktop = streq(computer.screen ?: "", "desktop");
    if (desktop && !on_desktop) {
        node_fail(desktop, err, "a desktop's options need screen: desktop");
        return NULL;
    }
    /* The desktop comes first, so that commands find its display. */
    if ((on_desktop && add_built_in(&reader, desktop ?: screen, "desktop", desktop, err) < 0) ||
        add_all(&reader, apps, err) < 0)
        return NULL;
    const char *name, *kind = computer.screen ?: reader.browser ? "page" : "none";
    if (check_screen(&reader, kind, screen, err) < 0)
        return NULL;
    json_t *list = json_array(), *app;
    json_object_foreach(by_name, name, app)
        json_array_append(list, app);
    return json_pack("{ss so}", "screen", kind, "apps", list);
}
