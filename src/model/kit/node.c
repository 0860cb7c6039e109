/* Reading a tree of YAML, with errors that name the line. */
#include "model/kit/yaml.h"

#include "lib/base/text.h"

#include <stdarg.h>
#include <stdio.h>

const struct node *node_get(const struct node *map, const char *key)
{
    FOR_EACH_CHILD(member, map)
        if (map->kind == NODE_MAP && strcasecmp(member->key, key) == 0)
            return member;
    return NULL;
}

int node_fail(const struct node *node, struct error *err, const char *format, ...)
{
    char message[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return fail(err, ERR_INVALID_ARGUMENT, "%s:%zu: %s", node->file, node->line, message);
}

int node_locate(const struct node *node, struct error *err)
{
    return error_prefix(err, "%s:%zu", node->file, node->line);
}

static int fail_expecting(const struct node *node, const char *expected, struct error *err)
{
    if (node->key)
        return node_fail(node, err, "\"%s\" must be %s", node->key, expected);
    return node_fail(node, err, "expected %s", expected);
}

int node_expect(const struct node *node, enum node_kind kind, struct error *err)
{
    static const char *const names[] = {
        [NODE_NULL] = "empty",
        [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAP] = "a map of keys and values",
    };
    return !node || node->kind == kind ? 0 : fail_expecting(node, names[kind], err);
}

int node_bool(const struct node *node, bool *value, struct error *err)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
    FOR_EACH(word, words)
        if (node->text && strcasecmp(node->text, *word) == 0) {
            *value = (word - words) % 2 == 0;
            return 0;
        }
    return fail_expecting(node, "true or false", err);
}

int node_check_keys(const struct node *map, const char *const *known, struct error *err)
{
    if (node_expect(map, NODE_MAP, err) < 0)
        return -1;
    FOR_EACH_CHILD(member, map) {
        const char *const *key = known;
        while (*key && strcasecmp(*key, member->key) != 0)
            key++;
        if (!*key) {
            AUTO_BUF struct buf keys = {0};
            for (key = known; *key; key++)
                buf_printf(&keys, "%s%s", key == known ? "" : ", ", *key);
            node_fail(member, err, "unknown key \"%s\"", member->key);
            return error_hint(err, "the keys here are: %s", buf_text(&keys));
        }
        const struct node *first = node_get(map, *key);
        if (first != member)
            return node_fail(member, err, "\"%s\" is already given on line %zu", member->key, first->line);
    }
    return 0;
}
