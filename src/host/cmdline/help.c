#include "host/cmdline/help.h"

#include "lib/base/text.h"

enum {
    COMMAND_COLUMN = 16,
    OPTION_COLUMN = 26
};

void help_overview(FILE *out, const char *family)
{
    if (family)
        fprintf(out, "Usage: hutch %s COMMAND [OPTIONS]\n\n", family);
    else
        fputs("Hutch gives an AI agent a disposable computer: a shell, a browser, a desktop and VS Code.\n\n"
              "Usage: hutch COMMAND [OPTIONS]\n",
              out);
    for (const struct operation *operation = operations; operation->name; operation++) {
        if (!operation->command || (family && !after_prefix(operation->command, family)))
            continue;
        if (operation->group && !family)
            fprintf(out, "\n%s:\n", operation->group);
        fprintf(out, "  %-*s%s\n", COMMAND_COLUMN, operation->command, operation->summary);
    }
    if (!family)
        fputs("\nTry:\n"
              "  hutch run -- uname -a\n"
              "  hutch browser start --session-id web --url https://example.com\n"
              "  hutch screenshot web -o page.png\n",
              out);
    fputs("\n`hutch COMMAND --help` tells more. Every command takes --json; `hutch --version` prints the "
          "version.\n",
          out);
}

char *help_param_synopsis(const struct param *param)
{
    AUTO_FREE char *label = param_label(param);
    struct buf text = {0};
    if (param->letter)
        buf_printf(&text, "-%c, ", param->letter);
    buf_append_text(&text, label);
    if (!(param->flags & PARAM_POSITIONAL) && param->type != PARAM_BOOL)
        buf_printf(&text, " %s", param->placeholder ?: param->choices);
    return buf_take(&text);
}

static void print_params(FILE *out, const char *heading, const struct param *params, unsigned kind)
{
    for (const struct param *param = params; param->name; param++) {
        if ((param->flags & (PARAM_POSITIONAL | PARAM_HIDDEN)) != kind)
            continue;
        if (heading)
            fprintf(out, "\n%s:\n", TAKE(heading));
        AUTO_FREE char *left = help_param_synopsis(param);
        if (strlen(left) + 2 > OPTION_COLUMN)
            fprintf(out, "  %s\n  %*s%s", left, OPTION_COLUMN, "", param->summary);
        else
            fprintf(out, "  %-*s%s", OPTION_COLUMN, left, param->summary);
        if (param->fallback)
            fprintf(out, " (default: %s)", param->fallback);
        fputc('\n', out);
    }
}

char *help_synopsis(const struct operation *operation)
{
    bool has_options = operation->flags & OP_CREATES;
    const struct param *command = NULL;
    struct buf text = {0};
    buf_printf(&text, "hutch %s", operation->command);
    for (const struct param *param = operation->params; param->name; param++) {
        AUTO_FREE char *label = param_label(param);
        bool required = param->flags & PARAM_REQUIRED;
        if (param->flags & PARAM_COMMAND)
            command = param;
        else if (param->flags & PARAM_POSITIONAL)
            buf_printf(&text, required ? " %s" : " [%s]", label);
        else if (required)
            buf_printf(&text, " %s %s", label, param->placeholder);
        else if (!(param->flags & PARAM_HIDDEN))
            has_options = true;
    }
    buf_append_text(&text, has_options ? " [OPTIONS]" : "");
    if (command)
        buf_printf(&text, command->flags & PARAM_REQUIRED ? " -- %s..." : " [-- %s...]",
                   command->placeholder);
    return buf_take(&text);
}

void help_command(FILE *out, const struct operation *operation)
{
    AUTO_FREE char *synopsis = help_synopsis(operation);
    fprintf(out, "Usage: %s\n\n%s.\n", synopsis, operation->summary);
    if (operation->details)
        fprintf(out, "\n%s\n", operation->details);
    print_params(out, "Arguments", operation->params, PARAM_POSITIONAL);
    print_params(out, "Options", operation->params, 0);
    if (operation->flags & OP_CREATES)
        print_params(out, "Options of a new sandbox", sandbox_options, 0);
    fputs("\nWith --json, the result or the error is one JSON value on stdout.\n", out);
}
