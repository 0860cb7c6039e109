/* Prints model/arguments.h: for each operation and tool, a record of its parameters, struct args_NAME. */
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <inttypes.h>
#include <stdio.h>

static const char *type_of(const struct param *param)
{
    switch (param->type) {
    case PARAM_BOOL:
        return "BOOL";
    case PARAM_INTEGER:
    case PARAM_DURATION:
        return "INTEGER";
    case PARAM_TEXT:
    case PARAM_NAME:
    case PARAM_SIZE:
        return param->flags & PARAM_BYTES ? "BYTES" : "TEXT";
    case PARAM_TEXT_LIST:
        return "STRV";
    default:
        return "JSON";
    }
}

static const char *member_of(const struct param *param)
{
    return streq(param->name, "stdin") ? "stdin_data" : param->name; /* the C library has that macro */
}

static void print_field(const char *name, const struct param *param)
{
    const char *type = type_of(param);
    printf("    {\"%s\", .offset = offsetof(struct args_%s, %s), .type = FIELD_%s, .omit_default = true",
           param->name, name, member_of(param), type);
    if (param->flags & PARAM_REQUIRED)
        printf(", .required = true");
    AUTO_JSON json_t *defaults = json_object();
    if (param->fallback)
        param_parse(param, param->fallback, defaults, &(struct error){0});
    /* With no default, an absent number is 0, or -1 if 0 is one that a caller may give. */
    int64_t absent = param->type == PARAM_INTEGER && param->min <= 0 ? -1 : 0;
    if (streq(type, "INTEGER"))
        printf(", .otherwise = %" PRId64, json_get_integer(defaults, param->name, absent));
    else if (param->fallback)
        printf(", .otherwise_text = \"%s\"", param->fallback);
    puts("},");
}

static void print_record(const char *name, const struct param *params)
{
    if (!params || !params->name)
        return;
    printf("\nstruct args_%s {\n    struct record_memory *owned_;\n", name);
    for (const struct param *param = params; param->name; param++)
        printf("    RECORD_TYPE_%s %s;\n", type_of(param), member_of(param));
    printf("};\nRECORD_DESCRIPTION(args_%s,\n", name);
    for (const struct param *param = params; param->name; param++)
        print_field(name, param);
    puts(");");
}

int main(void)
{
    puts("/* Generated from the operation table. */\n#pragma once\n\n#include \"lib/base/record.h\"");
    print_record("sandbox_options", sandbox_options);
    static const struct operation *const tables[] = {operations, tools};
    FOR_EACH(table, tables)
        for (const struct operation *operation = *table; operation->name; operation++)
            print_record(operation->name, operation->params);
    return fflush(stdout) != 0;
}
