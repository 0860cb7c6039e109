/* Git remotes, and the names of their sandboxes. */
#include "host/repo/remote.h"
#include "model/operations/operations.h"
#include "seeded.h"

#include <string.h>

static void spellings_agree(void **state)
{
    static const char *const urls[] = {
        "https://github.com/a/b.c",         "HTTPS://u:p@ss@GitHub.com.:443//A/B.C.GIT/",
        "git@github.com:a/b.c.git",         "github.com:/a/b.c",
        "ssh://git@github.com:2222/a/b.c/", " git://www.github.com/a/b.c\r\n",
    };
    FOR_EACH(url, urls) {
        struct remote remote;
        struct error err;
        assert_int_equal(remote_parse(*url, &remote, &err), 0);
        AUTO_FREE char *label = remote_label(&remote);
        assert_string_equal(label, "github.com/a/b.c");
        assert_int_equal(remote.https_port, 0);
    }
}

static void others_are_refused(void **state)
{
    static const char *const urls[] = {
        "",
        "/srv/a/b",
        "./x:a/b",
        "file:///a/b",
        "ext::sh a/b",
        "https://h/a",
        "https://h/a/b/c",
        "https://h/../b",
        "https://h:x/a/b",
        "https://h/a/b?c",
        "-oProxyCommand:a/b",
        "https://h",
    };
    FOR_EACH(url, urls)
        assert_int_equal(remote_parse(*url, &(struct remote){0}, &(struct error){0}), -1);
}

static struct remote random_remote(void)
{
    static const char letters[] = "aA-._";
    struct remote remote = {"github.com", "o", "n"};
    char *const parts[] = {remote.owner, remote.name};
    FOR_EACH(part, parts)
        for (size_t length = random_size(6), i = 1; i < length; i++)
            (*part)[i] = letters[random_below(sizeof(letters) - 1)];
    return remote;
}

static void names_are_valid_and_differ_as_repositories_do(void **state)
{
    for (int round = 0; round < 5000; round++) {
        struct remote one = random_remote(), other = random_remote();
        AUTO_FREE char *first = remote_sandbox_name(&one), *second = remote_sandbox_name(&other);
        assert_int_equal(check_name(first, &(struct error){0}), 0);
        assert_int_equal(strcmp(first, second) == 0,
                         strcasecmp(one.owner, other.owner) == 0 && strcasecmp(one.name, other.name) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_agree),
        cmocka_unit_test(others_are_refused),
        cmocka_unit_test(names_are_valid_and_differ_as_repositories_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
