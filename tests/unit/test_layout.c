/*
 * The shape of src/: which folder includes which, and which file calls which. It runs at the top of a
 * checkout. A graph is a JSON object, {from: {to: an example of the use}}.
 */
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "seeded.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>

enum {
    CYCLE_MAX = 3,
    READS_BY_KEY_MAX = 699
};

/* What each side of a trust boundary may include of the others. Every side may include itself. */
static const struct {
    const char *from, *header;
} allowed[] = {
    {"", "lib/"},
    {"host/", "model/"},
    {"confined/", "model/"},
    {"inside/", "model/"},
    {"host/", "inside/isolation/"},        /* ids, cgroups and clearing up, for a sandbox that it launches */
    {"inside/remote/", "host/placement/"}, /* on the other machine, it is the host */
};

static json_t *folders, *files, *records;
static size_t reads_by_key, crossings;
static const char *program;

static char *read_text(const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (file_read(AT_FDCWD, path, 1 << 20, &text, &err) < 0)
        fail_msg("%s", err.message);
    return buf_take(&text);
}

static json_t *add_node(json_t *graph, const char *node)
{
    if (!json_object_get(graph, node))
        json_object_set_new(graph, node, json_object());
    return json_object_get(graph, node);
}

/* "host/server" of "host/server/e2b/connect.h". The model counts as one. */
static char *folder_of(const char *path)
{
    if (after_prefix(path, "model/"))
        return xstrdup("model");
    size_t side = strcspn(path, "/") + 1;
    return xstrndup(path, side + strcspn(path + side, "/"));
}

static bool may_include(const char *path, const char *header)
{
    FOR_EACH(rule, allowed)
        if (after_prefix(path, rule->from) && after_prefix(header, rule->header))
            return true;
    return strncmp(path, header, strcspn(path, "/") + 1) == 0;
}

static void read_source(const char *whole_path)
{
    static const char *const readers[] = {"json_object_get", "json_get_", "json_unpack"};
    const char *path = after_prefix(whole_path, "src/");
    AUTO_FREE char *folder = folder_of(path), *text = read_text(whole_path);
    FOR_EACH(reader, readers)
        for (const char *at = text; (at = strstr(at, *reader)); at++)
            reads_by_key++;
    for (const char *at = text; (at = strstr(at, "\nRECORD(")); at++) {
        AUTO_FREE char *name = xstrndup(at + 1, strcspn(at + 1, ","));
        if (json_object_get(records, name))
            fail_msg("%s is also in %s", name, json_get_string(records, name, ""));
        json_object_set_new(records, name, json_string(path));
    }
    json_t *uses = add_node(folders, folder);
    for (char *rest = text; rest && (rest = strstr(rest, "#include \""));) {
        strsep(&rest, "\"");
        const char *header = strsep(&rest, "\"");
        if (!strstr(header, ".h") || streq(header, "model/arguments.h"))
            continue; /* generated */
        if (!may_include(path, header)) {
            print_error("%s may not include %s\n", path, header);
            crossings++;
        }
        AUTO_FREE char *other = folder_of(header);
        if (!streq(other, folder) && !strstr(path, "/main.c"))
            json_object_set_new(uses, other, json_string(path));
    }
}

/* From the symbols, as a header that several files implement would hide their calls to each other. */
static void read_calls(void)
{
    AUTO_FREE char *own = xstrdup(program), *line = NULL;
    AUTO_FREE char *command = xasprintf("nm -A -g -P '%s/../libcode.a'", dirname(own));
    AUTO_JSON json_t *definers = json_object();
    AUTO_JSON json_t *needs = json_object();
    FILE *symbols = popen(command, "r"); /* NOLINT(cert-env33-c) */
    for (size_t size = 0; getline(&line, &size, symbols) > 0;) {
        char *rest = strstr(line, "code.dir/src/") + strlen("code.dir/src/");
        const char *file = strsep(&rest, ".");
        strsep(&rest, " ");
        const char *symbol = strsep(&rest, " ");
        if (*rest == 'U')
            json_object_set_new(add_node(needs, file), symbol, json_true());
        else
            json_object_set_new(definers, symbol, json_string(file));
    }
    assert_int_equal(pclose(symbols), 0);
    const char *file, *symbol;
    json_t *needed, *value;
    json_object_foreach(needs, file, needed)
        json_object_foreach(needed, symbol, value)
            if (json_object_get(definers, symbol))
                json_object_set_new(add_node(files, file), json_get_string(definers, symbol, ""),
                                    json_string(symbol));
    assert_true(json_object_size(files) > 0);
}

static int read_tree(void **state)
{
    folders = json_object();
    files = json_object();
    records = json_object();
    glob_t found;
    assert_int_equal(glob("src/*/{,*/,*/*/}*.[ch]", GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_source(found.gl_pathv[i]);
    globfree(&found);
    read_calls();
    return 0;
}

static void add_reachable(json_t *graph, const char *node, json_t *reached)
{
    const char *next;
    json_t *example;
    json_object_foreach(json_object_get(graph, node), next, example) {
        if (!json_object_get(reached, next)) {
            json_object_set_new(reached, next, json_true());
            add_reachable(graph, next, reached);
        }
    }
}

/* Prints each group of more than `size_max` nodes that all reach each other, and counts those nodes. */
static size_t count_tangled(json_t *graph, size_t size_max)
{
    AUTO_JSON json_t *reaches = json_object();
    const char *node, *other;
    json_t *uses, *value;
    json_object_foreach(graph, node, uses)
        add_reachable(graph, node, add_node(reaches, node));
    size_t tangled = 0;
    json_object_foreach(graph, node, uses) {
        AUTO_JSON json_t *group = json_object();
        json_object_foreach(json_object_get(reaches, node), other, value)
            if (json_object_get(json_object_get(reaches, other), node))
                json_object_set(group, other, value);
        if (json_object_size(group) <= size_max)
            continue;
        tangled++;
        json_object_foreach(uses, other, value)
            if (json_object_get(group, other))
                print_error("in a cycle of %zu: %s uses %s (%s)\n", json_object_size(group), node, other,
                            json_string_value(value));
    }
    return tangled;
}

static void every_folder_is_described(void **state)
{
    AUTO_FREE char *page = read_text("docs/architecture.md");
    const char *folder;
    json_t *value;
    json_object_foreach(folders, folder, value) {
        AUTO_FREE char *row = xasprintf("`%s`", folder);
        if (!strstr(page, row))
            fail_msg("src/%s needs a row in docs/architecture.md", folder);
    }
}

static void includes_respect_trust(void **state)
{
    assert_int_equal(crossings, 0);
}

static void folders_depend_one_way(void **state)
{
    assert_int_equal(count_tangled(folders, 1), 0);
}

static void no_cycle_between_files_is_long(void **state)
{
    assert_int_equal(count_tangled(files, CYCLE_MAX), 0);
}

static void json_is_seldom_read_by_key(void **state)
{
    assert_in_range(reads_by_key, 1, READS_BY_KEY_MAX);
}

int main(int argc, char **argv)
{
    program = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_folder_is_described),  cmocka_unit_test(includes_respect_trust),
        cmocka_unit_test(folders_depend_one_way),     cmocka_unit_test(no_cycle_between_files_is_long),
        cmocka_unit_test(json_is_seldom_read_by_key),
    };
    return cmocka_run_group_tests(tests, read_tree, NULL);
}
