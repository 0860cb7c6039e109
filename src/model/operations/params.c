/* Reading and checking the values of parameters. */
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    NAME_MAX_LENGTH = 63,
    SCREEN_MIN = 100,
    SCREEN_MAX = 8192,
    KEYS_MAX = 256
};

const struct param *param_find(const struct param *params, const char *name)
{
    for (; params->name; params++)
        if (streq(params->name, name))
            return params;
    return NULL;
}

char *param_label(const struct param *param)
{
    if (param->flags & PARAM_POSITIONAL)
        return xstrdup(param->placeholder);
    char *label = xasprintf("--%s", param->flag ?: param->name);
    for (char *underscore = label; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return label;
}

int check_name(const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (length <= NAME_MAX_LENGTH && isalnum((unsigned char)name[0]) &&
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == length)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "\"%.100s\" is not a valid name", name);
    return error_hint(
        err, "use up to %d lower-case letters, digits, '-', '_' and '.', starting with a letter or digit",
        NAME_MAX_LENGTH);
}

int parse_screen_size(const char *text, int *width, int *height, struct error *err)
{
    AUTO_FREE char *first = xstrndup(text, strcspn(text, "xX"));
    const char *second = text + strlen(first);
    int64_t across, down;
    if (!*second || parse_integer(first, SCREEN_MIN, SCREEN_MAX, &across, err) < 0 ||
        parse_integer(second + 1, SCREEN_MIN, SCREEN_MAX, &down, err) < 0) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%.100s\" is not a size with sides from %d to %d", text, SCREEN_MIN,
             SCREEN_MAX);
        return error_hint(err, "write it like 1280x800");
    }
    *width = (int)across;
    *height = (int)down;
    return 0;
}

int check_profile_options(const json_t *options, struct error *err)
{
    const char *mode = json_get_string(options, "profile_mode", "");
    bool named = json_object_get(options, "profile_id");
    if (streq(mode, "persistent") && !named) {
        fail(err, ERR_INVALID_ARGUMENT, "--profile-mode persistent needs a --profile-id");
        return error_hint(err, "name the profile, as in --profile-id work");
    }
    if (streq(mode, "ephemeral") && named) {
        fail(err, ERR_INVALID_ARGUMENT,
             "--profile-id names a persistent profile, but --profile-mode is ephemeral");
        return error_hint(err, "leave one of them out");
    }
    return 0;
}

static bool is_choice(const char *choices, const char *text)
{
    for (const char *at = choices; *at;) {
        size_t length = strcspn(at, "|");
        if (length == strlen(text) && strncmp(at, text, length) == 0)
            return true;
        at += length + (at[length] == '|');
    }
    return false;
}

static int check_string(const json_t *value, struct error *err)
{
    if (!json_is_string(value))
        return fail(err, ERR_INVALID_ARGUMENT, "expected a string");
    if (strlen(json_string_value(value)) != json_string_length(value))
        return fail(err, ERR_INVALID_ARGUMENT, "the string holds a NUL character");
    return 0;
}

static int check_length(const struct param *param, size_t length, const char *unit, struct error *err)
{
    if (param->max > 0 && length > (size_t)param->max)
        return fail(err, ERR_TOO_LARGE, "%zu %s is over the limit of %" PRId64, length, unit, param->max);
    return 0;
}

static int check_text(const struct param *param, const json_t *value, struct error *err)
{
    if (check_string(value, err) < 0 || check_length(param, json_string_length(value), "bytes", err) < 0)
        return -1;
    const char *text = json_string_value(value);
    if (param->choices && !is_choice(param->choices, text))
        return fail(err, ERR_INVALID_ARGUMENT, "\"%.100s\" is not one of %s", text, param->choices);
    return 0;
}

static int check_integer(const json_t *value, int64_t min, int64_t max, struct error *err)
{
    if (json_as_integer(value, min - 1) < min || json_as_integer(value, min) > max)
        return fail(err, ERR_INVALID_ARGUMENT, "expected a whole number from %" PRId64 " to %" PRId64, min,
                    max);
    return 0;
}

static int check_text_list(const struct param *param, const json_t *value, struct error *err)
{
    if (!json_is_array(value) || (json_array_size(value) == 0 && (param->flags & PARAM_REQUIRED)))
        return fail(err, ERR_INVALID_ARGUMENT, "expected a list of strings");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (check_string(json_array_get(value, i), err) < 0)
            return error_prefix(err, "item %zu", i + 1);
    return check_length(param, json_array_size(value), "items", err);
}

static int check_variables(const struct param *param, const json_t *value, struct error *err)
{
    if (!json_is_object(value))
        return fail(err, ERR_INVALID_ARGUMENT, "expected an object of strings");
    const char *name;
    json_t *text;
    size_t bytes = 0;
    json_object_foreach((json_t *)value, name, text) {
        if (!*name || strchr(name, '='))
            return fail(err, ERR_INVALID_ARGUMENT, "\"%.100s\" is not the name of a variable", name);
        if (check_string(text, err) < 0)
            return error_prefix(err, "%s", name);
        bytes += strlen(name) + json_string_length(text);
    }
    return check_length(param, bytes, "bytes", err);
}

static int check_number(const json_t *value, int64_t min, int64_t max, struct error *err)
{
    if (!json_is_number(value) || json_number_value(value) < (double)min ||
        json_number_value(value) > (double)max)
        return fail(err, ERR_INVALID_ARGUMENT, "expected a number from %" PRId64 " to %" PRId64, min, max);
    return 0;
}

static int check_coordinates(const json_t *value, size_t count, const char *form, struct error *err)
{
    if (json_array_size(value) != count)
        return fail(err, ERR_INVALID_ARGUMENT, "expected %s", form);
    for (size_t i = 0; i < count; i++)
        if (check_number(json_array_get(value, i), -COORDINATE_MAX, COORDINATE_MAX, err) < 0)
            return -1;
    return 0;
}

static int check_points(const struct param *param, const json_t *value, struct error *err)
{
    if (json_array_size(value) < (size_t)param->min)
        return fail(err, ERR_INVALID_ARGUMENT, "expected a list of %" PRId64 " or more points", param->min);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (check_coordinates(json_array_get(value, i), 2, "[x, y]", err) < 0)
            return error_prefix(err, "point %zu", i + 1);
    return check_length(param, json_array_size(value), "points", err);
}

static int check_text_or_list(const struct param *param, const json_t *value, struct error *err)
{
    if (!json_is_array(value) && !json_is_string(value))
        return fail(err, ERR_INVALID_ARGUMENT, "expected a string or a list of strings");
    struct param bounded = {.flags = param->type == PARAM_KEYS ? param->flags : 0,
                            .max = param->max ?: KEYS_MAX};
    return json_is_array(value) ? check_text_list(&bounded, value, err) : check_text(&bounded, value, err);
}

/* Checks one value. The error does not name the parameter. */
static int param_validate(const struct param *param, const json_t *value, struct error *err)
{
    int width, height;
    switch (param->type) {
    case PARAM_BOOL:
        return json_is_boolean(value) ? 0 : fail(err, ERR_INVALID_ARGUMENT, "expected true or false");
    case PARAM_INTEGER:
        return check_integer(value, param->min, param->max, err);
    case PARAM_DURATION:
        return check_integer(value, 1, param->max ?: 366 * 86400000LL, err);
    case PARAM_TEXT:
        return check_text(param, value, err);
    case PARAM_NAME:
        return check_string(value, err) ?: check_name(json_string_value(value), err);
    case PARAM_SIZE:
        return check_string(value, err) ?: parse_screen_size(json_string_value(value), &width, &height, err);
    case PARAM_TEXT_LIST:
        return check_text_list(param, value, err);
    case PARAM_VARIABLES:
        return check_variables(param, value, err);
    case PARAM_NUMBER:
        return check_number(value, param->min, param->max, err);
    case PARAM_DATA:
        return json_is_string(value) ? check_length(param, json_string_length(value), "bytes", err)
                                     : check_string(value, err);
    case PARAM_KEYS:
        return check_text_or_list(param, value, err);
    case PARAM_VALUE:
        return json_is_boolean(value) || json_is_number(value) ? 0 : check_text_or_list(param, value, err);
    case PARAM_REGION:
        return check_coordinates(value, 4, "[x0, y0, x1, y1]", err);
    case PARAM_POINTS:
        return check_points(param, value, err);
    case PARAM_OBJECT:
        return json_is_object(value) ? 0 : fail(err, ERR_INVALID_ARGUMENT, "expected an object");
    }
    abort();
}

int operation_validate(const struct operation *operation, json_t *arguments, struct error *err)
{
    if (!json_is_object(arguments))
        return fail(err, ERR_INVALID_ARGUMENT, "the arguments of %s must be a JSON object", operation->name);
    if (!operation->params) /* the guest checks these */
        return 0;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(arguments, next, name, value) {
        const struct param *param = param_find(operation->params, name);
        if (!param && (operation->flags & OP_CREATES))
            param = param_find(sandbox_options, name);
        if (!param)
            return fail(err, ERR_INVALID_ARGUMENT, "%s has no parameter \"%.100s\"", operation->name, name);
        if (json_is_null(value))
            json_object_del(arguments, name);
        else if (param_validate(param, value, err) < 0)
            return error_prefix(err, "%s", name);
    }
    for (const struct param *param = operation->params; param->name; param++)
        if ((param->flags & PARAM_REQUIRED) && !json_object_get(arguments, param->name))
            return fail(err, ERR_INVALID_ARGUMENT, "%s needs the parameter \"%s\"", operation->name,
                        param->name);
    return 0;
}

static json_t *member(json_t *arguments, const char *name, json_t *(*make)(void))
{
    json_t *value = json_object_get(arguments, name);
    if (!value)
        json_object_set_new(arguments, name, value = make());
    return value;
}

static bool has_other_value(const json_t *object, const char *name, const json_t *value)
{
    const json_t *earlier = json_object_get(object, name);
    return earlier && !json_is_null(earlier) && !json_equal(earlier, value);
}

static int parse_variable(const char *word, json_t *variables, struct error *err)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : getenv(name);
    if (!value) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%s\" has no value, and is not set in your environment", name);
        return error_hint(err, "write it as %s=VALUE", name);
    }
    AUTO_JSON json_t *text = json_bytes(value);
    if (has_other_value(variables, name, text))
        return fail(err, ERR_INVALID_ARGUMENT, "%s is given twice, with different values", name);
    if (!*name || json_object_set(variables, name, text) < 0)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not the name of a variable", name);
    return 0;
}

int param_parse(const struct param *param, const char *word, json_t *arguments, struct error *err)
{
    int64_t number = 0;
    AUTO_JSON json_t *value = NULL;
    switch (param->type) {
    case PARAM_TEXT_LIST:
        value = json_incref(member(arguments, param->name, json_array));
        json_array_append_new(value, json_bytes(word));
        return check_length(param, json_array_size(value), "items", err);
    case PARAM_VARIABLES:
        return parse_variable(word, member(arguments, param->name, json_object), err);
    case PARAM_BOOL:
        value = json_boolean(streq(word, "true"));
        break;
    case PARAM_INTEGER:
    case PARAM_DURATION:
        if ((param->type == PARAM_INTEGER ? parse_integer(word, param->min, param->max, &number, err)
                                          : parse_duration(word, &number, err)) < 0)
            return -1;
        value = json_integer(number);
        break;
    default:
        value = json_bytes(word);
    }
    if (has_other_value(arguments, param->name, value))
        return fail(err, ERR_INVALID_ARGUMENT, "it is given twice, with different values");
    return param_validate(param, value, err) ?: json_object_set(arguments, param->name, value);
}

json_t *params_select(const struct param *params, const json_t *arguments, bool with_defaults)
{
    json_t *selected = json_object();
    for (const struct param *param = params; param->name; param++) {
        json_t *value = json_object_get(arguments, param->name);
        if (value)
            json_object_set(selected, param->name, value);
        else if (with_defaults && param->fallback &&
                 param_parse(param, param->fallback, selected, IGNORE_ERROR) < 0)
            abort();
    }
    return selected;
}
