/* Completion for shells, from the operation table. The scripts in packaging/completions call it. */
#include "host/cli/commands.h"

#include "host/catalog/catalog.h"
#include "host/cmdline/parse.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"

#include <stdio.h>

/* The word being typed. `value` is its end, past any "--name=". */
struct typed {
    const char *word, *value;
};

static void offer(const struct typed *typed, const char *value, const char *description)
{
    if (after_prefix(value, typed->value))
        printf("%.*s%s%s%s\n", (int)(typed->value - typed->word), typed->word, value, description ? "\t" : "",
               description ?: "");
}

static void offer_files(const struct typed *typed)
{
    puts(":files");
}

static void offer_sandboxes_with(const struct typed *typed, const char *suffix)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, IGNORE_ERROR) < 0)
        return;
    for (char **name = names; *name; name++) {
        AUTO_FREE char *value = xasprintf("%s%s", *name, suffix);
        offer(typed, value, NULL);
    }
}

static void offer_sandboxes(const struct typed *typed)
{
    offer_sandboxes_with(typed, "");
}

static void offer_sides_of_copy(const struct typed *typed)
{
    offer_sandboxes_with(typed, ":");
    if (!strchr(typed->value, ':'))
        offer_files(typed);
}

static void offer_images(const struct typed *typed)
{
    const char *root = store_root(IGNORE_ERROR);
    AUTO_STRV char **names = NULL;
    if (!root || catalog_list(root, &names, IGNORE_ERROR) < 0)
        return;
    for (char **name = names; *name; name++) {
        AUTO_FREE char *valid = catalog_name(*name, IGNORE_ERROR);
        if (valid)
            offer(typed, valid, NULL);
    }
}

static void offer_templates(const struct typed *typed)
{
    offer(typed, "host", NULL);
    offer_images(typed);
}

static void offer_secrets(const struct typed *typed)
{
    const char *root = store_root(IGNORE_ERROR);
    AUTO_JSON json_t *ids = root ? secret_ids(root, NULL) : NULL;
    size_t index;
    json_t *id;
    json_array_foreach(ids, index, id)
        if (check_name(json_string_value(id), IGNORE_ERROR) == 0)
            offer(typed, json_string_value(id), NULL);
}

static void offer_tools(const struct typed *typed)
{
    for (const struct operation *tool = tools; tool->name; tool++)
        offer(typed, tool->name, NULL);
}

/* What the values of a parameter are, by its name or its placeholder. */
// clang-format off
static const struct {
    const char *key;
    void (*offer)(const struct typed *typed);
} sources[] = {
    {"name", offer_sandboxes}, {"more", offer_sandboxes}, {"sandbox", offer_sandboxes},
    {"SRC", offer_sides_of_copy}, {"DST", offer_sides_of_copy},
    {"image", offer_images}, {"template", offer_templates},
    {"secret", offer_secrets}, {"allow_secret", offer_secrets},
    {"tool", offer_tools},
    {"FILE", offer_files}, {"PATH", offer_files}, {"mount", offer_files}, {"allow_mount", offer_files},
};
// clang-format on

static void offer_values(const struct typed *typed, const struct param *param)
{
    AUTO_FREE char *choices = xstrdup(param->choices ?: "");
    for (char *rest = choices; rest && *rest;)
        offer(typed, strsep(&rest, "|"), NULL);
    FOR_EACH(source, sources)
        if (streq(source->key, param->name) || streq(source->key, param->placeholder ?: ""))
            source->offer(typed);
}

static void offer_options(const struct typed *typed, const struct param *params)
{
    for (const struct param *param = params; param->name; param++) {
        AUTO_FREE char *label = param_label(param);
        if (!(param->flags & (PARAM_POSITIONAL | PARAM_HIDDEN)))
            offer(typed, label, param->summary);
    }
}

static void offer_global_options(const struct typed *typed)
{
    offer(typed, "--json", "Print the result or the error as JSON");
    offer(typed, "--help", "Show the help");
}

/* `begun` is "", or a family and a space. */
static void offer_commands(const struct typed *typed, const char *begun)
{
    AUTO_JSON json_t *seen = json_object();
    for (const struct operation *operation = operations; operation->name; operation++) {
        const char *rest = operation->command ? after_prefix(operation->command, begun) : NULL;
        AUTO_FREE char *word = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL;
        if (!word || json_object_get(seen, word))
            continue;
        json_object_set_new(seen, word, json_true());
        offer(typed, word, streq(word, rest) ? operation->summary : NULL);
    }
    if (*typed->word != '-')
        return;
    offer_global_options(typed);
    if (!*begun)
        offer(typed, "--version", "Print the version");
}

static const struct param *positional_from(const struct param *param)
{
    while (param->name && !(param->flags & PARAM_POSITIONAL))
        param++;
    return param;
}

static void complete_option(const struct operation *operation, const char *word)
{
    struct typed typed = {word, word};
    const char *value;
    const struct param *param = parse_find_option(operation, word, &value);
    if (param && value) {
        typed.value = value;
        offer_values(&typed, param);
        return;
    }
    offer_options(&typed, operation->params);
    if (operation->flags & OP_CREATES)
        offer_options(&typed, sandbox_options);
    offer_global_options(&typed);
}

static void complete_arguments(const struct operation *operation, char *const *words)
{
    const struct param *next = positional_from(operation->params), *awaited = NULL;
    bool options = true;
    for (; words[1]; words++) {
        if (awaited) {
            awaited = NULL;
        } else if (options && streq(*words, "--")) {
            options = false;
        } else if (options && **words == '-' && (*words)[1]) {
            const char *value;
            const struct param *param = parse_find_option(operation, *words, &value);
            awaited = param && param->type != PARAM_BOOL && !value ? param : NULL;
        } else if (!next->name || (next->flags & PARAM_COMMAND)) {
            return; /* too many words, or those of a program in the sandbox */
        } else if (next->type != PARAM_TEXT_LIST) {
            next = positional_from(next + 1);
        }
    }
    const struct typed typed = {*words, *words};
    if (awaited)
        offer_values(&typed, awaited);
    else if (options && (**words == '-' || !next->name))
        complete_option(operation, *words);
    else if (next->name)
        offer_values(&typed, next);
}

int cli_complete(char *const *words)
{
    AUTO_BUF struct buf command = {0};
    for (; *words && words[1]; words++) {
        if (**words == '-' || streq(*words, "help"))
            continue;
        buf_append_text(&command, *words);
        const struct operation *operation = parse_find_command(buf_text(&command));
        if (operation) {
            complete_arguments(operation, words + 1);
            return EXIT_SUCCESS;
        }
        buf_append_text(&command, " ");
    }
    if (*words)
        offer_commands(&(struct typed){*words, *words}, buf_text(&command));
    return EXIT_SUCCESS;
}
