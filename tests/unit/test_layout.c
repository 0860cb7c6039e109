/* The libraries of CMakeLists.txt against the #include lines and the docs. It runs at the top of a checkout.
 */
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "seeded.h"

#include <fcntl.h>
#include <glob.h>

/* Includes that need no library, or whose program links one more. */
static const struct {
    const char *from, *header;
} exceptions[] = {
    {"src/computer/", "inside/x11/wire.h"},   /* only the layout of messages */
    {"src/keeper/", "inside/remote/remote_end.h"},      /* only its constants */
    {"src/inside/guest/main.c", "inside/remote/remote_end.h"}, /* hutch-guest */
};

static json_t *named;    /* library: the set that its line names, in the order of the lines */
static json_t *includes; /* folder: {other folder: a file that includes it} */

static char *read_text(const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (file_read(AT_FDCWD, path, 1 << 20, &text, &err) < 0)
        fail_msg("%s", err.message);
    return buf_take(&text);
}

static void read_libraries(void)
{
    AUTO_FREE char *text = read_text("CMakeLists.txt");
    for (char *rest = text; rest && (rest = strstr(rest, "\nhutch_library("));) {
        strsep(&rest, "(");
        char *words = strsep(&rest, ")");
        json_t *set = json_object();
        json_object_set_new(named, strsep(&words, " "), set);
        for (const char *word; (word = strsep(&words, " \n"));)
            json_object_set_new(set, word, json_true());
    }
}

static bool is_exception(const char *path, const char *header)
{
    FOR_EACH(exception, exceptions)
        if (after_prefix(path, exception->from) && streq(header, exception->header))
            return true;
    return false;
}

static void read_includes(const char *path)
{
    const char *below = after_prefix(path, "src/");
    AUTO_FREE char *folder = xstrndup(below, strcspn(below, "/")), *text = read_text(path);
    if (!json_object_get(includes, folder))
        json_object_set_new(includes, folder, json_object());
    for (char *rest = text; rest && (rest = strstr(rest, "#include \""));) {
        strsep(&rest, "\"");
        char *header = strsep(&rest, "\"");
        if (strchr(header, '/') && !is_exception(path, header) && !path_is_within(header, folder))
            json_object_set_new(json_object_get(includes, folder), strsep(&header, "/"), json_string(path));
    }
}

static int read_tree(void **state)
{
    named = json_object();
    includes = json_object();
    read_libraries();
    glob_t found;
    assert_int_equal(glob("src/{*,*/*}/*.[ch]", GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_includes(found.gl_pathv[i]);
    globfree(&found);
    return 0;
}

static void every_folder_is_a_library_and_is_described(void **state)
{
    AUTO_FREE char *page = read_text("docs/architecture.md");
    const char *folder;
    json_t *value;
    json_object_foreach(includes, folder, value) {
        AUTO_FREE char *row = xasprintf("\n| `%s` |", folder);
        if (!json_object_get(named, folder) || !strstr(page, row))
            fail_msg("src/%s needs a line in CMakeLists.txt and a row in docs/architecture.md", folder);
    }
    assert_int_equal(json_object_size(named), json_object_size(includes));
}

/* Those that a library names are above it in the file, so there is no cycle, and each is used. */
static json_t *reach_of(const char *library, const json_t *reaches)
{
    json_t *reach = json_object(), *value;
    const char *other;
    json_object_foreach(json_object_get(named, library), other, value) {
        if (!json_object_get(named, other))
            continue; /* one of the system's */
        if (!json_object_get(reaches, other))
            fail_msg("%s names %s, which comes after it", library, other);
        if (!json_object_get(json_object_get(includes, library), other))
            fail_msg("%s names %s, but includes nothing of it", library, other);
        json_object_set(reach, other, value);
        json_object_update(reach, json_object_get(reaches, other));
    }
    return reach;
}

static void dependencies_are_true_and_one_way(void **state)
{
    AUTO_JSON json_t *reaches = json_object();
    const char *library, *other;
    json_t *value, *file;
    json_object_foreach(named, library, value) {
        json_t *reach = reach_of(library, reaches);
        json_object_set_new(reaches, library, reach);
        json_object_foreach(json_object_get(includes, library), other, file)
            if (!json_object_get(reach, other))
                fail_msg("%s includes a header of %s, which %s may not call", json_string_value(file), other,
                         library);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_folder_is_a_library_and_is_described),
        cmocka_unit_test(dependencies_are_true_and_one_way),
    };
    return cmocka_run_group_tests(tests, read_tree, NULL);
}
