/* The operation table as JSON Schema. */
#include "model/operations/operations.h"

#include <string.h>

static json_t *typed(const char *type)
{
    return json_pack("{s:s}", "type", type);
}

/* A bound of 0 is none. */
static json_t *list_of(json_t *item, json_int_t least, json_int_t most)
{
    return json_pack("{s:s, s:o, s:o*, s:o*}", "type", "array", "items", item, "minItems",
                     least ? json_integer(least) : NULL, "maxItems", most ? json_integer(most) : NULL);
}

static json_t *text_schema(const struct param *param)
{
    json_t *choices = param->choices ? json_array() : NULL;
    for (const char *at = param->choices; at && *at;) {
        size_t length = strcspn(at, "|");
        json_array_append_new(choices, json_stringn(at, length));
        at += length + (at[length] == '|');
    }
    return json_pack("{s:s, s:o*}", "type", "string", "enum", choices);
}

static json_t *type_schema(const struct param *param)
{
    switch (param->type) {
    case PARAM_BOOL:
        return typed("boolean");
    case PARAM_INTEGER:
    case PARAM_DURATION:
        return json_pack("{s:s, s:I, s:o*}", "type", "integer", "minimum",
                         (json_int_t)(param->type == PARAM_DURATION ? 1 : param->min), "maximum",
                         param->max ? json_integer(param->max) : NULL);
    case PARAM_NUMBER:
        return typed("number");
    case PARAM_TEXT:
    case PARAM_NAME:
    case PARAM_SIZE:
    case PARAM_DATA:
        return text_schema(param);
    case PARAM_TEXT_LIST:
        return list_of(typed("string"), 0, param->max);
    case PARAM_VARIABLES:
        return json_pack("{s:s, s:o}", "type", "object", "additionalProperties", typed("string"));
    case PARAM_KEYS:
        return json_pack("{s:[o, o]}", "anyOf", typed("string"), list_of(typed("string"), 0, 0));
    case PARAM_VALUE:
        return json_pack("{s:[o, o, o, o]}", "anyOf", typed("string"), typed("boolean"), typed("number"),
                         list_of(typed("string"), 0, 0));
    case PARAM_REGION:
        return list_of(typed("number"), 4, 4);
    case PARAM_POINTS:
        return list_of(list_of(typed("number"), 2, 2), param->min, param->max);
    case PARAM_OBJECT:
        return typed("object");
    }
    abort();
}

json_t *schema_of_param(const struct param *param)
{
    json_t *schema = type_schema(param);
    AUTO_JSON json_t *defaults = params_select(PARAMS(*param), NULL, true);
    json_object_update_new(schema, json_pack("{s:s, s:O*}", "description", param->summary, "default",
                                             json_object_get(defaults, param->name)));
    return schema;
}

json_t *schema_of_operation(const struct operation *operation)
{
    AUTO_JSON json_t *required = json_array();
    json_t *properties = json_object();
    for (const struct param *param = operation->params; param->name; param++) {
        json_object_set_new(properties, param->name, schema_of_param(param));
        if (param->flags & PARAM_REQUIRED)
            json_array_append_new(required, json_string(param->name));
    }
    return json_pack("{s:s, s:o, s:O*, s:b}", "type", "object", "properties", properties, "required",
                     json_array_size(required) > 0 ? required : NULL, "additionalProperties", false);
}
