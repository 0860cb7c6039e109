/*
 * Usage: generate TEMPLATE OUTPUT
 *
 * Writes the man page at build time: the template, with the operation table in place of @COMMANDS@.
 */
#include "host/cmdline/help.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <err.h>

/* One line of input to roff, which shows `text` as it would be typed. */
static void print_line(const char *before, const char *text, const char *after)
{
    printf("%s\\&", before);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    printf("%s\n", after);
}

static void print_params(const struct param *params)
{
    for (const struct param *param = params; param->name; param++) {
        if (param->flags & PARAM_HIDDEN)
            continue;
        AUTO_FREE char *synopsis = help_param_synopsis(param);
        print_line(".TP\n\\fB", synopsis, "\\fR");
        print_line("", param->summary, param->fallback ? "" : ".");
        if (param->fallback)
            print_line("(default: ", param->fallback, ").");
    }
}

/* Its indented lines are examples. */
static void print_details(const char *details)
{
    AUTO_FREE char *lines = xstrdup(details);
    bool in_examples = false;
    for (char *rest = lines; rest;) {
        const char *line = strsep(&rest, "\n"), *example = after_prefix(line, "  ");
        if (example && !in_examples)
            puts(".PP\n.RS 4");
        else if (!example && in_examples)
            puts(".RE\n.PP");
        in_examples = example;
        if (*line)
            print_line("", example ?: line, example ? "\n.br" : "");
    }
    if (in_examples)
        puts(".RE");
}

static void print_command(const struct operation *operation)
{
    if (operation->group) {
        AUTO_FREE char *heading = xstrdup(operation->group);
        for (char *letter = heading; *letter; letter++)
            *letter = (char)toupper(*letter);
        printf(".SH COMMANDS: %s\n", heading);
    }
    AUTO_FREE char *synopsis = help_synopsis(operation);
    print_line(".SS ", synopsis, "");
    print_line("", operation->summary, ".");
    if (operation->flags & OP_CREATES)
        puts("It also takes the\n.BR \"OPTIONS OF A NEW SANDBOX\" .");
    if (operation->details)
        print_details(operation->details);
    print_params(operation->params);
}

static void print_commands(void)
{
    for (const struct operation *operation = operations; operation->name; operation++)
        if (operation->command)
            print_command(operation);
    puts(".SH OPTIONS OF A NEW SANDBOX");
    print_params(sandbox_options);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: generate TEMPLATE OUTPUT");
    if (!freopen(argv[1], "r", stdin))
        err(1, "%s", argv[1]);
    if (!freopen(argv[2], "w", stdout))
        err(1, "%s", argv[2]);
    for (char line[256]; fgets(line, sizeof(line), stdin);) {
        const char *mark = strstr(line, "@VERSION@");
        if (streq(line, "@COMMANDS@\n"))
            print_commands();
        else if (mark)
            printf("%.*s" HUTCH_VERSION "%s", (int)(mark - line), line, mark + strlen("@VERSION@"));
        else
            fputs(line, stdout);
    }
    if (fclose(stdout) != 0)
        err(1, "%s", argv[2]);
    return 0;
}
