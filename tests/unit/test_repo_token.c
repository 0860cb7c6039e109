/* A repository's token: its shape, its form, and which requests may carry it. Nothing here does I/O. */
#include "seeded.h"

#include "host/repo/github.h"
#include "lib/base/text.h"
#include "model/secret/definition.h"

#include <stdio.h>

static json_t *secret_for(const char *host, const char *written)
{
    struct remote remote = {.owner = "Acme", .name = "Widgets"};
    snprintf(remote.host, sizeof(remote.host), "%s", host);
    return github_define_secret(&remote, written);
}

static bool admits(const char *git_host, const char *host, const char *target)
{
    AUTO_JSON json_t *stored = secret_for(git_host, "");
    RECORD_FROM(secret, secret, stored);
    return repository_admits(secret.repository, host, target);
}

static void the_git_host_gets_it_for_one_repository(void **state)
{
    static const struct {
        const char *target;
        bool on_github, on_enterprise;
    } cases[] = {
        {"/Acme/Widgets.git/info/refs?service=git-upload-pack", true, true},
        {"/acme/WIDGETS/git-upload-pack", true, true},
        {"/acme/widgets.GIT/git-receive-pack", true, true},
        {"/acme/widgets.git/info/lfs/locks/12/unlock", true, true},
        {"/api/graphql", false, true},
        {"/api/v3/repos/acme/widgets/compare/a...b%2Fc?q=..", false, true},
        {"/api/uploads/repos/acme/widgets/releases/1/assets", false, true},
        {"/acme/widgets"},
        {"/acme/widgets/settings"},
        {"/acme/widgets2/info/refs"},
        {"/acme/widgets.wiki.git/info/refs"},
        {"/acme/widgets.git.git/info/refs"},
        {"/acme/%77idgets/info/refs"},
        {"//acme/widgets/info/refs"},
        {"/acme/other/info/refs?/acme/widgets/info/refs"},
        {"/acme/widgets/info/refs#/../../../other/info/refs"},
        {"/api/v3x/info/refs"},
        {"/api/v3/%00"},
        {"*"},
    };
    FOR_EACH(row, cases)
        if (admits("github.com", "github.com", row->target) != row->on_github ||
            admits("ghe.test", "ghe.test", row->target) != row->on_enterprise)
            fail_msg("%s", row->target);
    assert_true(admits("github.com", "api.github.com", "/user"));
    assert_true(admits("acme.ghe.com", "api.acme.ghe.com", "/user"));
    assert_false(admits("acme.ghe.com", "acme.ghe.com", "/api/graphql"));
}

/* Each byte stays, or is encoded once or twice, in either letter case. */
static void append_disguised(struct buf *out, const char *text)
{
    static const char *const forms[] = {"%c", "%c", "%%%02x", "%%%02X", "%%25%02x", "%%2525%02X"};
    for (; *text; text++)
        buf_printf(out, forms[random_below(COUNT(forms))], *text);
}

static void no_spelling_climbs_out(void **state)
{
    static const char *const starts[] = {"/acme/widgets.git/info/lfs/", "/api/v3/", "/api/uploads/"};
    static const char *const climbs[] = {"/../", "\\..\\", "/..;/", "/..\\"};
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF struct buf target = {0};
        buf_printf(&target, "%s%u", starts[random_below(COUNT(starts))], random_below(1000));
        assert_true(admits("ghe.test", "ghe.test", target.data));
        append_disguised(&target, climbs[random_below(COUNT(climbs))]);
        buf_append_text(&target, "other/info/refs");
        if (admits("ghe.test", "ghe.test", target.data))
            fail_msg("%s", target.data);
    }
}

static void no_byte_can_be_added_to_a_git_path(void **state)
{
    static const char path[] = "/acme/widgets.git/git-receive-pack";
    for (int at = 0; at < (int)sizeof(path); at++)
        for (int byte = 1; byte < 256; byte += 1 + (int)random_below(3)) {
            AUTO_FREE char *target = xasprintf("%.*s%c%s", at, path, byte, path + at);
            assert_int_equal(admits("github.com", "github.com", target), byte == '?' && !path[at]);
        }
}

static void origins_are_rewritten_without_credentials(void **state)
{
    static const char *const cases[][3] = {
        {"ssh://git@ssh.github.com:443/acme/widgets", "ssh://git@ssh.github.com:443/", "https://github.com/"},
        {"gh:Acme/Widgets.git", "gh:", "https://github.com/"},
        {"work:widgets", "work:widgets", "https://github.com/Acme/Widgets"},
        {"https://github.com/acme/widgets"},
        {"https://s3cret@github.com/acme/widgets"},
        {"ssh://me:s3cret@github.com/acme/widgets"},
    };
    FOR_EACH(row, cases) {
        AUTO_JSON json_t *secret = secret_for("github.com", (*row)[0]);
        const json_t *rewrites = json_object_get(json_object_get(secret, "repository"), "rewrites");
        assert_int_equal(json_object_size(rewrites), (*row)[1] ? 3 : 2);
        if ((*row)[1])
            assert_string_equal(json_get_string(rewrites, (*row)[1], ""), (*row)[2]);
    }
}

static void only_fine_grained_tokens_pass(void **state)
{
    static const char *const cases[][2] = {
        {"github_pat_a_1", "github_pat_a_1"},
        {"\xef\xbb\xbf github_pat_a \r\n\r\n", "github_pat_a"},
        {""},
        {"ghp_a"},
        {"gho_a"},
        {"github_pat_"},
        {"github_pat_a\ngithub_pat_b"},
    };
    FOR_EACH(row, cases) {
        AUTO_FREE char *token = NULL;
        struct error err;
        assert_int_equal(github_parse_token((*row)[0], strlen((*row)[0]), &token, &err), (*row)[1] ? 0 : -1);
        assert_string_equal(token ?: "none", (*row)[1] ?: "none");
    }
}

static void a_long_name_fits_the_form(void **state)
{
    struct remote remote = {"ghe.test", "Acme", "a-name-that-is-far-longer-than-the-form-allows", 8443};
    AUTO_FREE char *url = github_form_url(&remote, 30, 0);
    const char *name = after_prefix(url, "https://ghe.test:8443/settings/personal-access-tokens/new?name=");
    assert_non_null(name);
    assert_int_equal(strcspn(name, "&"), 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_git_host_gets_it_for_one_repository),
        cmocka_unit_test(no_spelling_climbs_out),
        cmocka_unit_test(no_byte_can_be_added_to_a_git_path),
        cmocka_unit_test(origins_are_rewritten_without_credentials),
        cmocka_unit_test(only_fine_grained_tokens_pass),
        cmocka_unit_test(a_long_name_fits_the_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
