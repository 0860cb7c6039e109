#include "host/server/e2b/e2b_fields.h"

#include "lib/base/text.h"
#include "lib/http/url.h"

static const struct e2b_field *find_field(const struct e2b_field *fields, const char *name, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    for (const struct e2b_field *field = fields; field && field->name; field++) {
        if (streq(field->name, name))
            return field;
        buf_printf(&known, "%s%s", field == fields ? "" : ", ", field->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "Hutch does not know \"%.100s\"", name);
    error_hint(err, "here it takes %s", fields ? buf_text(&known) : "nothing");
    return NULL;
}

static int check_type(const struct e2b_field *field, const json_t *value, struct error *err)
{
    const struct {
        bool fits;
        const char *expected;
    } types[] = {
        [E2B_TEXT] = {json_is_string(value) &&
                            strlen(json_string_value(value)) == json_string_length(value),
                        "a string with no NUL"},
        [E2B_INTEGER] = {json_as_integer(value, -1) >= 0, "a whole number"},
        [E2B_BOOL] = {json_is_boolean(value), "true or false"},
        [E2B_LIST] = {json_is_array(value), "a list"},
        [E2B_OBJECT] = {json_is_object(value), "an object"},
        [E2B_ANY] = {true},
    };
    return types[field->type].fits
               ? 0
               : fail(err, ERR_INVALID_ARGUMENT, "expected %s", types[field->type].expected);
}

// NOLINTNEXTLINE(misc-no-recursion): the tables bound it
int e2b_check_fields(json_t *object, const struct e2b_field *fields, struct error *err)
{
    const char *name, *chosen = NULL;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value) {
        /* Clients send null for what they leave out. */
        if (json_is_null(value)) {
            json_object_del(object, name);
            continue;
        }
        const struct e2b_field *field = find_field(fields, name, err);
        if (!field)
            return -1;
        if (check_type(field, value, err) < 0 ||
            (field->members && e2b_check_fields(value, field->members, err) < 0))
            return error_prefix(err, "%s", name);
        if (field->is_alternative && chosen)
            return fail(err, ERR_INVALID_ARGUMENT, "give \"%s\" or \"%s\", not both", chosen, name);
        if (field->is_alternative)
            chosen = field->name;
    }
    return 0;
}

int e2b_check_query(const char *target, const struct e2b_field *fields, struct error *err)
{
    AUTO_JSON json_t *pairs = url_query_pairs(target), *seen = json_object();
    if (!pairs)
        return fail(err, ERR_INVALID_ARGUMENT, "the query has a malformed escape");
    size_t index;
    json_t *pair;
    json_array_foreach(pairs, index, pair) {
        const char *name = json_string_value(json_array_get(pair, 0));
        const struct e2b_field *field = find_field(fields, name, err);
        if (!field)
            return error_prefix(err, "the query");
        if (field->type != E2B_LIST && json_object_get(seen, name))
            return fail(err, ERR_INVALID_ARGUMENT, "the query has \"%s\" twice", name);
        json_object_set_new(seen, name, json_true());
    }
    return 0;
}
