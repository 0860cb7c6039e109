/* The part of TOML that registries.conf uses: tables, arrays, booleans and one-line strings. No I/O. */
#include "host/image/settings.h"

#include "lib/base/text.h"

#include <ctype.h>

enum {
    DEPTH_MAX = 16
};

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t\r");
    if (**at == '#')
        *at += strcspn(*at, "\n");
}

static bool take(const char **at, const char *token)
{
    skip_blanks(at);
    const char *rest = after_prefix(*at, token);
    *at = rest ?: *at;
    return rest != NULL;
}

static void skip_lines(const char **at)
{
    while (take(at, "\n"))
        continue;
}

/* No name of a registry or an image needs an escape. */
static char *read_string(const char **at)
{
    char quote = **at;
    if (quote != '"' && quote != '\'')
        return NULL;
    const char *start = *at + 1;
    size_t length = strcspn(start, quote == '"' ? "\"\\\n" : "'\n");
    if (start[length] != quote)
        return NULL;
    *at = start + length + 1;
    return xstrndup(start, length);
}

static char *read_key(const char **at)
{
    skip_blanks(at);
    const char *start = *at;
    while (isalnum((unsigned char)**at) || **at == '-' || **at == '_')
        ++*at;
    return *at > start ? xstrndup(start, (size_t)(*at - start)) : read_string(at);
}

/* The table of that name, made if need be; of an array of tables, the latest. */
static json_t *enter(json_t *table, const char *key)
{
    if (!json_object_get(table, key))
        json_object_set_new(table, key, json_object());
    json_t *child = json_object_get(table, key);
    if (json_is_array(child))
        child = json_array_get(child, json_array_size(child) - 1);
    return json_is_object(child) ? child : NULL;
}

/* Reads a.b.c: moves `table` to a.b, and returns c. */
static char *read_path(const char **at, json_t **table)
{
    for (int depth = 0; depth < DEPTH_MAX && *table; depth++) {
        AUTO_FREE char *key = read_key(at);
        if (!key || !take(at, "."))
            return TAKE(key);
        *table = enter(*table, key);
    }
    return NULL;
}

static bool read_pair(const char **at, json_t *table, int depth);

static json_t *read_value(const char **at, int depth)
{
    if (take(at, "true"))
        return json_true();
    if (take(at, "false"))
        return json_false();
    bool is_array = take(at, "[");
    if (!is_array && !take(at, "{")) {
        AUTO_FREE char *text = read_string(at);
        return text ? json_text(text) : NULL;
    }
    AUTO_JSON json_t *value = is_array ? json_array() : json_object();
    for (bool more = true; depth < DEPTH_MAX; more = take(at, ",")) {
        skip_lines(at);
        if (take(at, is_array ? "]" : "}"))
            return TAKE(value);
        if (!more || !(is_array ? json_array_append_new(value, read_value(at, depth + 1)) == 0
                                : read_pair(at, value, depth + 1)))
            break;
        skip_lines(at);
    }
    return NULL;
}

static bool read_pair(const char **at, json_t *table, int depth)
{
    AUTO_FREE char *key = read_path(at, &table);
    return key && take(at, "=") && json_object_set_new(table, key, read_value(at, depth)) == 0;
}

/* Reads what follows the first bracket, and returns the table that the next lines fill. */
static json_t *read_header(const char **at, json_t *table)
{
    bool is_array = take(at, "[");
    AUTO_FREE char *key = read_path(at, &table);
    if (!key || !take(at, is_array ? "]]" : "]"))
        return NULL;
    if (is_array && !json_object_get(table, key))
        json_object_set_new(table, key, json_array());
    if (is_array && json_array_append_new(json_object_get(table, key), json_object()) < 0)
        return NULL;
    return enter(table, key);
}

json_t *toml_parse(const char *text, struct error *err)
{
    AUTO_JSON json_t *root = json_object();
    json_t *table = root;
    const char *at = skip_bom(text);
    for (bool good = true; good;) {
        skip_lines(&at);
        if (!*at)
            return TAKE(root);
        if (take(&at, "[")) {
            table = read_header(&at, root);
            good = table != NULL;
        } else {
            good = read_pair(&at, table, 0);
        }
        good = good && (take(&at, "\n") || !*at);
    }
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    fail(err, ERR_INVALID_ARGUMENT, "line %zu is not a table, or a key with a plain string, boolean or list",
         line);
    return NULL;
}
