/* Reading the members of a kit's spec.yaml. */
#include "model/kit/kit_internal.h"

#include <ctype.h>
#include <string.h>

const struct node *field(const struct node *map, const char *key)
{
    const struct node *member = node_get(map, key);
    return member && member->kind != NODE_NULL ? member : NULL;
}

int field_text(const struct node *map, const char *key, const char **text, struct error *err)
{
    const struct node *member = field(map, key);
    if (node_expect(member, NODE_SCALAR, err) < 0)
        return -1;
    *text = member ? member->text : *text;
    return 0;
}

int field_required(const struct node *map, const char *key, const char **text, struct error *err)
{
    *text = "";
    if (field_text(map, key, text, err) < 0)
        return -1;
    return **text ? 0 : node_fail(node_get(map, key) ?: map, err, "\"%s\" is missing or empty", key);
}

int field_bool(const struct node *map, const char *key, bool *value, struct error *err)
{
    const struct node *member = field(map, key);
    *value = false;
    return member ? node_bool(member, value, err) : 0;
}

int field_each(struct kit *kit, const struct node *map, const char *key, kit_reader *reader,
               struct error *err)
{
    const struct node *list = field(map, key);
    if (node_expect(list, NODE_LIST, err) < 0)
        return -1;
    FOR_EACH_CHILD(item, list)
        if (reader(kit, item, err) < 0)
            return -1;
    return 0;
}

int field_refuse(const struct node *map, const char *key, const char *reason, struct error *err)
{
    const struct node *member = field(map, key);
    if (!member)
        return 0;
    node_fail(member, err, "Hutch cannot honour \"%s\": %s", key, reason);
    return error_hint(err, "if the kit can do without it, take it out of a copy of the kit");
}

int field_is_text(struct kit *kit, const struct node *node, struct error *err)
{
    return node_expect(node, NODE_SCALAR, err);
}

bool is_identifier(const char *text, const char *also)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' && !strchr(also, *at))
            return false;
    return isalpha((unsigned char)*text) || *text == '_';
}
