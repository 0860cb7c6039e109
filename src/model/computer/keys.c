/* A key's values become the words that its flag would take, so that both are read and checked alike. */
#include "model/computer/keys.h"

#include "lib/base/text.h"

#include <ctype.h>

static bool spells(const char *key, const char *name)
{
    for (; *name; key++, name++)
        if ((*key == '-' ? '_' : tolower((unsigned char)*key)) != (*name == '-' ? '_' : *name))
            return false;
    return !*key || strcasecmp(key, "s") == 0;
}

const struct param *key_param(const struct param *params, const struct node *node)
{
    for (const struct param *param = params; param->name; param++) {
        /* The name of a duration promises milliseconds, which is not how its value is read. */
        bool by_name = param->type != PARAM_DURATION && spells(node->key, param->name);
        if (!(param->flags & (PARAM_HIDDEN | PARAM_NOT_IN_FILE)) &&
            (by_name || (param->flag && spells(node->key, param->flag))))
            return param;
    }
    return NULL;
}

int key_fail_unknown(const struct node *node, const struct param *params, const struct param *more,
                     struct error *err)
{
    AUTO_BUF struct buf known = {0};
    const struct param *lists[] = {params, more};
    FOR_EACH(list, lists)
        for (const struct param *param = *list; param && param->name; param++)
            if (!(param->flags & (PARAM_HIDDEN | PARAM_NOT_IN_FILE)))
                buf_printf(&known, "%s%s", known.length > 0 ? ", " : "",
                           param->type == PARAM_DURATION ? param->flag : param->name);
    node_fail(node, err, "unknown key \"%.100s\"", node->key);
    return error_hint(err, "the keys here are %s", buf_text(&known));
}

int key_check_once(const struct param *params, const struct node *map, const struct node *node,
                   struct error *err)
{
    for (const struct node *earlier = map->children; earlier < node; earlier++)
        if (key_param(params, earlier) == key_param(params, node))
            return node_fail(node, err, "\"%s\" repeats \"%s\" of line %zu", node->key, earlier->key,
                             earlier->line);
    return 0;
}

/* A member of a map is K=V, or K alone if it has no value. */
static char *word_of(const struct param *param, const struct node *node, bool is_pair, struct error *err)
{
    bool flag;
    if (param->type == PARAM_BOOL)
        return node_bool(node, &flag, err) < 0 ? NULL : xstrdup(flag ? "true" : "false");
    if (is_pair && strchr(node->key, '=')) {
        node_fail(node, err, "\"%.100s\" is not the name of a variable", node->key);
        return NULL;
    }
    if (is_pair && node->kind == NODE_NULL)
        return xstrdup(node->key);
    if (node_expect(node, NODE_SCALAR, err) < 0)
        return NULL;
    return is_pair ? xasprintf("%s=%s", node->key, node->text) : xstrdup(node->text);
}

int key_read(const struct param *param, const struct node *node, key_filter_fn *filter, void *context,
             json_t *values, struct error *err)
{
    if (node->kind == NODE_NULL)
        return 0;
    bool repeats = param->type == PARAM_TEXT_LIST || param->type == PARAM_VARIABLES;
    bool pairs = repeats && node->kind == NODE_MAP && strchr(param->placeholder, '=');
    bool several = pairs || (repeats && node->kind == NODE_LIST);
    for (size_t i = 0; i < (several ? node->count : 1); i++) {
        const struct node *item = several ? &node->children[i] : node;
        AUTO_FREE char *word = word_of(param, item, pairs, err);
        if (!word)
            return -1;
        if (param->choices)
            text_lower(word);
        if (filter && filter(context, param, &word, err) < 0)
            return node_locate(item, err);
        if (param_parse(param, word, values, err) < 0) {
            error_prefix(err, "%s", node->key);
            return node_locate(item, err);
        }
    }
    return 0;
}
