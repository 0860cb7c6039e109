#include "host/server/e2b/e2b_fields.h"

#include "lib/base/text.h"
#include "lib/http/url.h"

static const struct field *find_field(const struct record *shape, const char *name, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    for (const struct field *field = shape ? shape->fields : NULL; field && field->name; field++) {
        if (streq(field->key ?: field->name, name))
            return field;
        buf_printf(&known, "%s%s", known.length ? ", " : "", field->key ?: field->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "Hutch does not know \"%.100s\"", name);
    error_hint(err, "here it takes %s", shape ? buf_text(&known) : "nothing");
    return NULL;
}

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

/* What the value should have been, or NULL. */
static const char *find_misfit(const struct field *field, const json_t *value)
{
    if (field->type == FIELD_TEXT || field->type == FIELD_BYTES)
        return is_text(value) ? NULL : "a string with no NUL";
    if (field->type == FIELD_INTEGER)
        return json_as_integer(value, -1) >= 0 ? NULL : "a whole number";
    if (field->type == FIELD_BOOL || field->json_types & 1 << JSON_TRUE)
        return json_is_boolean(value) ? NULL : "true or false";
    if (field->record || field->json_types & 1 << JSON_OBJECT)
        return json_is_object(value) ? NULL : "an object";
    for (size_t i = 0; field->type == FIELD_STRV && i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i)))
            return "a list of strings";
    return json_is_array(value) || (field->type == FIELD_JSON && !field->json_types) ? NULL : "a list";
}

// NOLINTNEXTLINE(misc-no-recursion): the records bound it
int e2b_check_fields(json_t *object, const struct record *shape, struct error *err)
{
    const char *name, *misfit;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value) {
        /* Clients send null for what they leave out. */
        if (json_is_null(value)) {
            json_object_del(object, name);
            continue;
        }
        const struct field *field = find_field(shape, name, err);
        if (!field)
            return -1;
        if ((misfit = find_misfit(field, value)))
            return fail(err, ERR_INVALID_ARGUMENT, "%s: expected %s", name, misfit);
        if (field->record && e2b_check_fields(value, field->record, err) < 0)
            return error_prefix(err, "%s", name);
        if (field->record && field->otherwise == ONE_OF_TWO && json_object_size(value) > 1)
            return fail(err, ERR_INVALID_ARGUMENT, "%s: give \"%s\" or \"%s\", not both", name,
                        field->record->fields[0].key ?: field->record->fields[0].name,
                        field->record->fields[1].name);
    }
    return 0;
}

static int add_parameter(json_t *query, const char *name, json_t *value, const struct record *shape,
                         struct error *err)
{
    const struct field *field = find_field(shape, name, err);
    json_t *earlier = json_object_get(query, name);
    if (!field)
        return error_prefix(err, "the query");
    if (field->type == FIELD_STRV)
        return earlier ? json_array_append(earlier, value)
                       : json_object_set_new(query, name, json_pack("[O]", value));
    return earlier ? fail(err, ERR_INVALID_ARGUMENT, "the query has \"%s\" twice", name)
                   : json_object_set(query, name, value);
}

json_t *e2b_read_query(const char *target, const struct record *shape, struct error *err)
{
    AUTO_JSON json_t *pairs = url_query_pairs(target), *query = json_object();
    if (!pairs) {
        fail(err, ERR_INVALID_ARGUMENT, "the query has a malformed escape");
        return NULL;
    }
    size_t index;
    json_t *pair;
    json_array_foreach(pairs, index, pair)
        if (add_parameter(query, json_string_value(json_array_get(pair, 0)), json_array_get(pair, 1), shape,
                          err) < 0)
            return NULL;
    return TAKE(query);
}
