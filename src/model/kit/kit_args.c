/* A kit's arguments. Values go into the parsed tree, so that none can change the shape of the YAML. */
#include "lib/base/text.h"
#include "model/kit/kit_internal.h"

enum {
    VALUE_MAX = 4096,
    SPEC_TEXT_MAX = 4 << 20,
};

static int check_value(const struct node *argument, const char *value, struct error *err)
{
    const struct node *choices = field(argument, "enum"), *pattern = field(argument, "pattern");
    bool accepted = !choices;
    AUTO_BUF struct buf expected = {0};
    if (strlen(value) > VALUE_MAX)
        return node_fail(argument, err, "the value of \"%s\" is over %d bytes", argument->key, VALUE_MAX);
    if (choices && pattern)
        return node_fail(pattern, err, "\"%s\" cannot have both \"enum\" and \"pattern\"", argument->key);
    FOR_EACH_CHILD(choice, choices) {
        accepted |= streq(choice->text, value);
        buf_printf(&expected, "%s%s", expected.length ? ", " : "be one of ", choice->text);
    }
    if (pattern) {
        if (pattern_match(pattern->text, value, &accepted, err) < 0)
            return node_locate(pattern, err);
        buf_printf(&expected, "match %s", pattern->text);
    }
    return accepted ? 0
                    : node_fail(argument, err, "argument \"%s\" is \"%.200s\", but must %s", argument->key,
                                value, buf_text(&expected));
}

static int settle(struct kit *kit, const struct node *argument, struct error *err)
{
    const char *name = argument->key, *fallback = NULL, *description = NULL, *pattern;
    bool required;
    if (!is_identifier(name, "-"))
        return node_fail(argument, err, "\"%s\" cannot be the name of an argument", name);
    if (node_check_keys(argument, KEYS("default", "required", "description", "enum", "pattern"), err) < 0 ||
        field_text(argument, "default", &fallback, err) < 0 ||
        field_text(argument, "description", &description, err) < 0 ||
        field_text(argument, "pattern", &pattern, err) < 0 ||
        field_bool(argument, "required", &required, err) < 0 ||
        field_each(kit, argument, "enum", field_is_text, err) < 0)
        return -1;
    if (required == (fallback != NULL))
        return node_fail(argument, err, "\"%s\" needs either a default or \"required: true\"", name);

    AUTO_FREE char *qualified = xasprintf("%s.%s", kit->name, name);
    json_t *given = kit->request->arguments;
    const char *value = json_get_string(given, qualified, json_get_string(given, name, fallback));
    json_object_del(kit->unused, qualified);
    json_object_del(kit->unused, name);
    if (!value) {
        node_fail(argument, err, "argument \"%s\" is required%s%s", name, description ? ": " : "",
                  description ?: "");
        return error_hint(err, "add --kit-arg %s=VALUE", name);
    }
    return check_value(argument, value, err) ?: json_object_set_new(kit->values, name, json_string(value));
}

/* The name in "${{ kit.args.NAME }}" at `at`, to be freed. NULL for other text, such as a CI expression. */
static char *parse_reference(const char *at, const char **after)
{
    at += strlen("${{");
    const char *name = after_prefix(at + strspn(at, " \t"), "kit.args.");
    if (!name)
        return NULL;
    size_t length = strcspn(name, " \t\r\n}$");
    *after = after_prefix(name + length + strspn(name + length, " \t"), "}}");
    return *after ? xstrndup(name, length) : NULL;
}

/* A NUL follows `bytes`. */
int kit_substitute(const struct kit *kit, const char *bytes, size_t length, size_t limit, struct buf *out,
                   struct error *err)
{
    const char *end = bytes + length;
    for (const char *at; out->length <= limit && (at = memmem(bytes, (size_t)(end - bytes), "${{", 3));) {
        const char *after;
        AUTO_FREE char *name = parse_reference(at, &after);
        const char *value = name ? json_get_string(kit->values, name, NULL) : "${{";
        if (!value)
            return fail(err, ERR_INVALID_ARGUMENT, "argument \"%.100s\" is not declared under \"args\"",
                        name);
        buf_append(out, bytes, (size_t)(at - bytes));
        buf_append_text(out, value);
        bytes = name ? after : at + 3;
    }
    buf_append(out, bytes, (size_t)(end - bytes));
    return out->length <= limit ? 0 : fail(err, ERR_TOO_LARGE, "it is too large with its arguments in place");
}

static int substitute_text(const struct kit *kit, char **text, size_t *room, struct error *err)
{
    AUTO_BUF struct buf out = {0};
    if (!*text || !**text)
        return 0;
    if (kit_substitute(kit, *text, strlen(*text), *room, &out, err) < 0)
        return -1;
    *room -= out.length;
    free(*text);
    *text = xstrdup(buf_text(&out));
    return 0;
}

static int substitute_tree(const struct kit *kit, struct node *node, const struct node *except, size_t *room,
                           struct error *err)
{
    if (node == except)
        return 0;
    if (substitute_text(kit, &node->key, room, err) < 0 || substitute_text(kit, &node->text, room, err) < 0)
        return node_locate(node, err);
    for (size_t i = 0; i < node->count; i++)
        if (substitute_tree(kit, &node->children[i], except, room, err) < 0)
            return -1;
    return 0;
}

int kit_apply_arguments(struct kit *kit, struct node *spec, struct error *err)
{
    const struct node *arguments = field(spec, "args");
    if (node_expect(arguments, NODE_MAP, err) < 0)
        return -1;
    FOR_EACH_CHILD(argument, arguments)
        if (settle(kit, argument, err) < 0)
            return -1;
    size_t room = SPEC_TEXT_MAX;
    return substitute_tree(kit, spec, arguments, &room, err);
}
