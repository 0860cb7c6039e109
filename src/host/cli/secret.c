/* `hutch secret`. A value is never printed. */
#include "host/cmdline/secret.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "model/arguments.h"

#include <sys/param.h>

// clang-format off
RECORD(secret_summary,
    (TEXT, id), (JSON, sandbox), (STRV, hosts), (STRV, env), (TEXT, header),
    (TEXT, detail)); /* why it cannot be read */
// clang-format on

static int read_value(const char *id, char **value, struct error *err)
{
    AUTO_BUF struct buf input = {0};
    AUTO_FREE char *prompt = xasprintf("Value of secret %s (hidden): ", id);
    if (secret_ask(prompt, &input, err) < 0)
        return -1;
    return secret_parse_value(buf_text(&input), input.length, value, err);
}

static json_t *describe(const char *sandbox, const char *id, const struct secret *secret, const char *detail)
{
    AUTO_JSON json_t *owner = sandbox ? json_text(sandbox) : json_null();
    return RECORD_JSON(secret_summary, .id = id, .sandbox = owner, .hosts = secret->hosts, .env = secret->env,
                       .header = secret->header, .detail = detail);
}

static char *joined(const char *const *items)
{
    struct buf text = {0};
    for (size_t i = 0; items && items[i]; i++)
        buf_printf(&text, "%s%s", i ? "," : "", items[i]);
    return buf_take(&text);
}

static bool sandbox_exists(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    return site_open(&site, name, false, IGNORE_ERROR) == 0;
}

/*
 * The secret whose settings are kept: the same one, or else the shared one that it will hide. If that cannot
 * be read, it may have had fewer hosts than those that would take their place.
 */
static int read_earlier(const char *root, const char *sandbox, const char *id, bool names_hosts,
                        struct secret *earlier, struct error *err)
{
    int status = secret_load(root, sandbox, id, earlier, err);
    if (status < 0 && err->code == ERR_NOT_FOUND && sandbox)
        status = secret_load(root, NULL, id, earlier, err);
    return status == 0 || err->code == ERR_NOT_FOUND || (err->code == ERR_INTERNAL && names_hosts) ? 0 : -1;
}

int cli_secret_set(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_secret_set, args, arguments);
    const char *id = args.id, *sandbox = args.sandbox, *root = store_root(err);
    const char *variables[] = {args.env, NULL};
    AUTO_RECORD struct secret earlier = {0};
    AUTO_RECORD struct secret secret = {.hosts = args.host && *args.host ? args.host : NULL,
                                        .env = args.env ? variables : NULL,
                                        .header = args.header};
    AUTO_FREE char *value = NULL;
    if (!root || read_earlier(root, sandbox, id, secret.hosts, &earlier, err) < 0 ||
        secret_define(id, &secret, &earlier, err) < 0 || read_value(id, &value, err) < 0)
        return -1;
    secret.value = value;
    if (secret_save(root, sandbox, id, &secret, err) < 0 || secret_announce(sandbox, id, err) < 0)
        return -1;

    AUTO_JSON json_t *result = describe(sandbox, id, &secret, NULL);
    AUTO_FREE char *hosts = joined(secret.hosts);
    output_text("set secret %s for %s\n", id, hosts);
    if (!sandbox)
        output_text("sandboxes started with --secret %s have it\n", id);
    else if (!sandbox_exists(sandbox))
        output_text("there is no sandbox %s yet; it gets the secret when it is created\n", sandbox);
    return output_result(result);
}

int cli_secret_rm(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_secret_rm, args, arguments);
    const char *id = args.id, *sandbox = args.sandbox, *root = store_root(err);
    if (!root || secret_remove(root, sandbox, id, err) < 0 || secret_announce(sandbox, id, err) < 0)
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s, s:s?, s:s}", "id", id, "sandbox", sandbox, "state", "gone");
    output_text("removed secret %s\n", id);
    AUTO_RECORD struct secret shared = {0};
    if (sandbox && secret_load(root, NULL, id, &shared, err) == 0)
        output_text("if %s was started with --secret %s, it now has the shared one\n", sandbox, id);
    return output_result(result);
}

static void list_secrets(const char *root, const char *sandbox, json_t *list)
{
    AUTO_JSON json_t *ids = secret_ids(root, sandbox);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        AUTO_RECORD struct secret secret = {0};
        struct error err;
        bool is_whole = secret_load(root, sandbox, id, &secret, &err) == 0;
        json_array_append_new(list, describe(sandbox, id, &secret, is_whole ? NULL : err.message));
    }
}

static void print_table(const json_t *list)
{
    enum {
        COLUMNS = 5
    };
    AUTO_JSON json_t *rows = json_pack("[[sssss]]", "ID", "SANDBOX", "VARIABLES", "HEADER", "HOSTS");
    size_t index;
    json_t *entry, *row;
    json_array_foreach(list, index, entry) {
        RECORD_FROM(secret_summary, secret, entry);
        AUTO_FREE char *variables = joined(secret.env);
        AUTO_FREE char *hosts = joined(secret.hosts);
        json_array_append_new(rows, json_pack("[sssss]", secret.id, json_string_value(secret.sandbox) ?: "-",
                                              variables, secret.header ?: "", secret.detail ?: hosts));
    }
    int widths[COLUMNS] = {0};
    json_array_foreach(rows, index, row)
        for (size_t i = 0; i < COLUMNS - 1; i++)
            widths[i] = MAX(widths[i], (int)json_string_length(json_array_get(row, i)) + 2);
    output_colour(COLOUR_BOLD);
    json_array_foreach(rows, index, row) {
        for (size_t i = 0; i < COLUMNS; i++)
            output_text("%-*s", widths[i], json_string_value(json_array_get(row, i)));
        output_text("\n");
        if (index == 0)
            output_colour(COLOUR_NONE);
    }
}

int cli_secret_ls(json_t *arguments, struct error *err)
{
    const char *root = store_root(err);
    if (!root)
        return -1;
    AUTO_JSON json_t *list = json_array();
    AUTO_JSON json_t *owners = secret_owners(root);
    list_secrets(root, NULL, list);
    for (size_t i = 0; i < json_array_size(owners); i++)
        list_secrets(root, json_string_value(json_array_get(owners, i)), list);
    print_table(list);
    return output_result(list);
}
