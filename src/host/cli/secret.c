/* `hutch secret`. A value is never printed. */
#include "host/cmdline/secret.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "model/secret/definition.h"

#include <sys/param.h>

static int read_value(const char *id, char **value, struct error *err)
{
    AUTO_BUF struct buf input = {0};
    AUTO_FREE char *prompt = xasprintf("Value of secret %s (hidden): ", id);
    if (secret_ask(prompt, &input, err) < 0)
        return -1;
    return secret_parse_value(buf_text(&input), input.length, value, err);
}

static json_t *describe(const char *sandbox, const char *id, const json_t *secret)
{
    return json_pack("{s:s, s:s?, s:O*, s:O*, s:O*}", "id", id, "sandbox", sandbox, "hosts",
                     json_object_get(secret, "hosts"), "env", json_object_get(secret, "env"), "header",
                     json_object_get(secret, "header"));
}

static char *joined(const json_t *array)
{
    struct buf text = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        buf_printf(&text, "%s%s", i ? "," : "", json_string_value(json_array_get(array, i)) ?: "");
    return buf_take(&text);
}

static bool sandbox_exists(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct error ignored;
    return site_open(&site, name, false, &ignored) == 0;
}

/*
 * The secret whose settings are kept: the same one, or else the shared one that it will hide. If that cannot
 * be read, it may have had fewer hosts than those that would take their place.
 */
static int read_earlier(const char *root, const char *sandbox, const char *id, bool names_hosts,
                        json_t **earlier, struct error *err)
{
    int status = secret_read(root, sandbox, id, earlier, err);
    if (status < 0 && err->code == ERR_NOT_FOUND && sandbox)
        status = secret_read(root, NULL, id, earlier, err);
    return status == 0 || err->code == ERR_NOT_FOUND || (err->code == ERR_INTERNAL && names_hosts) ? 0 : -1;
}

int cli_secret_set(json_t *arguments)
{
    struct error err;
    const char *id = json_get_string(arguments, "id", ""),
               *sandbox = json_get_string(arguments, "sandbox", NULL);
    const char *root = store_root(&err);
    if (!root)
        return output_failure(&err);
    AUTO_JSON json_t *earlier = NULL;
    bool names_hosts = json_array_size(json_object_get(arguments, "host")) > 0;
    if (read_earlier(root, sandbox, id, names_hosts, &earlier, &err) < 0)
        return output_failure(&err);

    AUTO_JSON json_t *secret = NULL;
    AUTO_FREE char *value = NULL;
    if (secret_define(id, arguments, earlier, &secret, &err) < 0 || read_value(id, &value, &err) < 0)
        return output_failure(&err);
    json_object_set_new(secret, "value", json_bytes(value));
    if (secret_write(root, sandbox, id, secret, &err) < 0 || secret_announce(sandbox, id, &err) < 0)
        return output_failure(&err);

    AUTO_JSON json_t *result = describe(sandbox, id, secret);
    if (output_is_json())
        return output_json(result);
    AUTO_FREE char *hosts = joined(json_object_get(secret, "hosts"));
    output_text("set secret %s for %s\n", id, hosts);
    if (!sandbox)
        output_text("sandboxes started with --secret %s have it\n", id);
    else if (!sandbox_exists(sandbox))
        output_text("there is no sandbox %s yet; it gets the secret when it is created\n", sandbox);
    return 0;
}

int cli_secret_rm(json_t *arguments)
{
    struct error err;
    const char *id = json_get_string(arguments, "id", ""),
               *sandbox = json_get_string(arguments, "sandbox", NULL);
    const char *root = store_root(&err);
    if (!root || secret_remove(root, sandbox, id, &err) < 0 || secret_announce(sandbox, id, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *result = json_pack("{s:s, s:s?, s:s}", "id", id, "sandbox", sandbox, "state", "gone");
    if (output_is_json())
        return output_json(result);
    output_text("removed secret %s\n", id);
    AUTO_JSON json_t *shared = NULL;
    if (sandbox && secret_read(root, NULL, id, &shared, &err) == 0)
        output_text("if %s was started with --secret %s, it now has the shared one\n", sandbox, id);
    return 0;
}

static void list_secrets(const char *root, const char *sandbox, json_t *list)
{
    AUTO_JSON json_t *ids = secret_ids(root, sandbox);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        AUTO_JSON json_t *secret = NULL;
        struct error err;
        secret_read(root, sandbox, id, &secret, &err);
        json_t *entry = describe(sandbox, id, secret);
        if (!secret)
            json_object_set_new(entry, "detail", json_text(err.message));
        json_array_append_new(list, entry);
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
        AUTO_FREE char *variables = joined(json_object_get(entry, "env"));
        AUTO_FREE char *hosts = joined(json_object_get(entry, "hosts"));
        json_array_append_new(rows, json_pack("[sssss]", json_get_string(entry, "id", ""),
                                              json_get_string(entry, "sandbox", "-"), variables,
                                              json_get_string(entry, "header", ""),
                                              json_get_string(entry, "detail", hosts)));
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

int cli_secret_ls(json_t *arguments)
{
    struct error err;
    const char *root = store_root(&err);
    if (!root)
        return output_failure(&err);
    AUTO_JSON json_t *list = json_array();
    AUTO_JSON json_t *owners = secret_owners(root);
    list_secrets(root, NULL, list);
    for (size_t i = 0; i < json_array_size(owners); i++)
        list_secrets(root, json_string_value(json_array_get(owners, i)), list);
    if (output_is_json())
        return output_json(list);
    print_table(list);
    return 0;
}
