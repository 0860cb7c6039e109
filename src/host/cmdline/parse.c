#include "host/cmdline/parse.h"

#include "lib/base/text.h"

#include <sys/param.h>

/* The nearest of some names to a mistyped one. */
struct guess {
    char name[64];
    size_t distance;
};

static void consider(struct guess *guess, const char *typed, const char *name)
{
    size_t length = strlen(name), row[sizeof(guess->name)];
    if (length >= COUNT(row) || strlen(typed) >= COUNT(row))
        return;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = MIN(MIN(row[j], row[j - 1]) + 1, diagonal + (typed[i] != name[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    if (row[length] <= MIN(2U, length / 2) && (!*guess->name || row[length] < guess->distance)) {
        memcpy(guess->name, name, length + 1);
        guess->distance = row[length];
    }
}

static bool take_global(const char *word, struct invocation *invocation)
{
    bool *flag = streq(word, "--json")                        ? &invocation->json
                 : streq(word, "--help") || streq(word, "-h") ? &invocation->help
                                                              : NULL;
    if (flag)
        *flag = true;
    return flag;
}

const struct operation *parse_find_command(const char *command)
{
    for (const struct operation *operation = operations; operation->name; operation++)
        if (operation->command && streq(operation->command, command))
            return operation;
    return NULL;
}

static bool is_family(const char *word)
{
    for (const struct operation *operation = operations; operation->name; operation++) {
        const char *rest = operation->command ? after_prefix(operation->command, word) : NULL;
        if (rest && *rest == ' ')
            return true;
    }
    return false;
}

static int unknown_command(const char *typed, const char *family, struct error *err)
{
    struct guess guess = {0};
    for (const struct operation *operation = operations; operation->name; operation++) {
        if (!operation->command)
            continue;
        AUTO_FREE char *first = xstrndup(operation->command, strcspn(operation->command, " "));
        consider(&guess, typed, family ? operation->command : first);
    }
    fail(err, ERR_INVALID_ARGUMENT, "unknown %s \"%s\"", *typed == '-' ? "option" : "command", typed);
    if (*guess.name)
        return error_hint(err, "did you mean `hutch %s`? `hutch --help` lists all commands", guess.name);
    return error_hint(err, "`hutch %s%s--help` lists the commands", family ?: "", family ? " " : "");
}

/* Moves *words past the command. */
static int parse_command(char *const **words, struct invocation *invocation, struct error *err)
{
    for (; **words && !invocation->operation; ++*words) {
        const char *word = **words;
        if (take_global(word, invocation))
            continue;
        AUTO_FREE char *command =
            invocation->family ? xasprintf("%s %s", invocation->family, word) : xstrdup(word);
        if (streq(command, "--version") || streq(command, "version"))
            invocation->version = true;
        else if (streq(word, "help"))
            invocation->help = true;
        else if (!invocation->family && is_family(word))
            invocation->family = word;
        else if (!(invocation->operation = parse_find_command(command)))
            return unknown_command(command, invocation->family, err);
    }
    if (invocation->version && (invocation->operation || invocation->family))
        return fail(err, ERR_INVALID_ARGUMENT, "--version takes no command");
    return 0;
}

static const struct param *find_option(const struct operation *operation, const char *label,
                                       struct guess *guess)
{
    const struct param *lists[] = {operation->params, operation->flags & OP_CREATES ? sandbox_options : NULL};
    FOR_EACH(list, lists) {
        for (const struct param *param = *list; param && param->name; param++) {
            if (param->flags & (PARAM_POSITIONAL | PARAM_HIDDEN))
                continue;
            AUTO_FREE char *own = param_label(param);
            if (streq(own, label) || (param->letter && label[1] == param->letter))
                return param;
            consider(guess, label, own);
        }
    }
    return NULL;
}

/* Of "--name=VALUE" or "-nVALUE". To be freed. `*value` is NULL if the word has none. */
static char *split_option(const char *word, const char **value)
{
    char *label = xstrndup(word, word[1] == '-' ? strcspn(word, "=") : 2);
    const char *rest = word + strlen(label);
    *value = *rest ? rest + (*rest == '=') : NULL;
    return label;
}

const struct param *parse_find_option(const struct operation *operation, const char *word, const char **value)
{
    *value = NULL;
    AUTO_FREE char *label = *word == '-' ? split_option(word, value) : NULL;
    return label ? find_option(operation, label, &(struct guess){0}) : NULL;
}

/* Takes --name VALUE, --name=VALUE, -n VALUE or -nVALUE, and leaves *words at the last word used. */
static int parse_option(char *const **words, struct invocation *invocation, struct error *err)
{
    const char *value;
    AUTO_FREE char *label = split_option(**words, &value);
    struct guess guess = {0};
    const struct param *param = find_option(invocation->operation, label, &guess);
    if (!param) {
        fail(err, ERR_INVALID_ARGUMENT, "`hutch %s` has no option %s", invocation->operation->command, label);
        if (*guess.name)
            error_hint(err, "did you mean %s? See `hutch %s --help`", guess.name,
                       invocation->operation->command);
        return -1;
    }
    if (param->type == PARAM_BOOL && value)
        return fail(err, ERR_INVALID_ARGUMENT, "%s takes no value, but was given \"%s\"", label, value);
    if (param->type == PARAM_BOOL)
        value = "true";
    else if (!value && (*words)[1] && !streq((*words)[1], "--"))
        value = *++*words;
    if (!value)
        return fail(err, ERR_INVALID_ARGUMENT, "%s needs a value: %s %s", label, label,
                    param->placeholder ?: param->choices);
    return param_parse(param, value, invocation->arguments, err) < 0 ? error_prefix(err, "%s", label) : 0;
}

static const struct param *next_positional(const struct invocation *invocation)
{
    for (const struct param *param = invocation->operation->params; param->name; param++)
        if ((param->flags & PARAM_POSITIONAL) &&
            (param->type == PARAM_TEXT_LIST || !json_object_get(invocation->arguments, param->name)))
            return param;
    return NULL;
}

static int parse_arguments(char *const *words, struct invocation *invocation, struct error *err)
{
    const struct operation *operation = invocation->operation;
    for (bool options = true; *words; words++) {
        if (options && streq(*words, "--")) {
            options = false;
        } else if (options && **words == '-' && (*words)[1]) {
            if (!take_global(*words, invocation) && parse_option(&words, invocation, err) < 0)
                return -1;
        } else {
            const struct param *param = next_positional(invocation);
            if (!param)
                return fail(err, ERR_INVALID_ARGUMENT, "`hutch %s` does not expect \"%s\"",
                            operation->command, *words);
            if (param_parse(param, *words, invocation->arguments, err) < 0)
                return -1;
            options &= !(param->flags & PARAM_COMMAND);
        }
    }
    for (const struct param *param = operation->params; param->name && !invocation->help; param++) {
        AUTO_FREE char *label = param_label(param);
        if ((param->flags & PARAM_REQUIRED) && !json_object_get(invocation->arguments, param->name))
            return fail(err, ERR_INVALID_ARGUMENT, "`hutch %s` needs %s", operation->command, label);
    }
    return 0;
}

int parse_command_line(char *const *words, struct invocation *invocation, struct error *err)
{
    *invocation = (struct invocation){.arguments = json_object()};
    char *const *rest = words;
    if (parse_command(&rest, invocation, err) == 0 &&
        (!invocation->operation || parse_arguments(rest, invocation, err) == 0))
        return 0;
    for (; *words && !streq(*words, "--"); words++)
        invocation->json |= streq(*words, "--json");
    if (!*err->hint && invocation->operation)
        error_hint(err, "see `hutch %s --help`", invocation->operation->command);
    return -1;
}
