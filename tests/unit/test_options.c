/* The option table: what a row does not say is withheld, and what is stored survives a change. */
#include "seeded.h"

#include "host/server/core/policy.h"
#include "host/server/core/server.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/operations/trust.h"
#include "model/options/config.h"
#include "model/options/options.h"
#include "model/options/site.h"

#include <fcntl.h>

static const char stored_text[] =
    "{\"version\": 1, \"name\": \"box\", \"created\": 5, \"template\": \"host\", \"placement\": \"local\","
    " \"mounts\": [{\"source\": \"/a\", \"target\": \"/b\", \"writable\": false, \"later\": 1}],"
    " \"env\": {\"K\": \"v\"}, \"network\": {\"mode\": \"none\"}, \"limits\": {\"cpus\": 0.5}, \"e2b\": "
    "false,"
    " \"secrets\": [\"s\"], \"lease_ms\": 9, \"repository\": \"a/b\", \"later\": [2]}";

static int apply_made_up(struct param row, unsigned flags, struct error *err)
{
    AUTO_JSON json_t *arguments = json_pack("{s:s}", row.name, "/etc");
    return policy_apply(&(struct operation){"made_up", .params = PARAMS(row), flags}, arguments, err);
}

static void a_row_with_no_trust_class_is_refused(void **state)
{
    struct error err;
    struct param row = {"device", PARAM_TEXT, "Show a device of the host"};
    assert_int_equal(apply_made_up(row, OP_CREATES, &err), -1);
    assert_string_equal(err.message, "a remote caller cannot use device");
    assert_int_equal(apply_made_up(row, 0, &err), -1);
    assert_int_equal(err.code, ERR_DENIED);
    assert_int_equal(trust_check_file(&row, "/etc", &err), -1);
    assert_int_equal(err.code, ERR_DENIED);
}

static void each_trust_class_admits_its_own(void **state)
{
    static const struct {
        enum trust trust;
        int caller, file;
    } classes[] = {{TRUST_LISTED, -1, -1},
                   {TRUST_ADDRESSES, -1, -1},
                   {TRUST_FILES, -1, 0},
                   {TRUST_CALLERS, 0, -1},
                   {TRUST_ANYONE, 0, 0}};
    struct error err;
    FOR_EACH(class, classes) {
        struct param row = {"device", PARAM_TEXT, .trust = class->trust};
        assert_int_equal(apply_made_up(row, OP_CREATES, &err), class->caller);
        assert_int_equal(trust_check_file(&row, "/etc", &err), class->file);
    }
}

static void list_members(const struct record *record, const char *section, json_t *members)
{
    for (const struct field *field = record->fields; field->name; field++) {
        AUTO_FREE char *path = xasprintf("%s.%s", section, field->name);
        if (field->type == FIELD_OBJECT)
            list_members(field->record, field->name, members);
        else
            json_object_set_new(members, path, json_true());
    }
}

static void each_member_of_a_configuration_has_one_row(void **state)
{
    AUTO_JSON json_t *members = json_object();
    list_members(&config_record, "", members);
    FOR_EACH_SETTING(row)
    {
        AUTO_FREE char *path = xasprintf("%s.%s", row->section ?: "", row->key);
        if (json_object_del(members, path) < 0)
            fail_msg("%s is no member, or has two rows", path);
    }
    if (json_object_size(members) > 0)
        fail_msg("%s has no row", json_object_iter_key(json_object_iter(members)));
}

static void a_remote_guest_is_told_nothing_of_the_host(void **state)
{
    AUTO_JSON json_t *stored = json_loads(stored_text, 0, NULL);
    RECORD_FROM(config, config, stored);
    AUTO_JSON json_t *told = config_select(&config, OPTION_TO_GUEST);
    AUTO_JSON json_t *expected = json_pack("{s:i, s:s, s:b, s:{s:f}}", "version", 1, "name", "box", "nested",
                                           false, "limits", "cpus", 0.5);
    assert_true(json_equal(told, expected));
}

static void a_change_keeps_the_rest_as_it_was_stored(void **state)
{
    struct error err;
    AUTO_FREE char *folder = xasprintf("%s/options-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(folder));
    AUTO_SITE struct site site = {"box", folder, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    AUTO_JSON json_t *expected = json_loads(stored_text, 0, NULL), *found = NULL;
    json_t *network = json_object_get(expected, "network");
    assert_int_equal(json_object_set_new(network, "future", json_true()), 0);
    assert_int_equal(json_write_file(site.dir_fd, CONFIG_FILE, expected, false, &err), 0);
    assert_int_equal(site_load(&site, &err), 0);

    struct config changed = *site.settings;
    changed.kept = true;
    changed.lease_ms = 0;
    changed.network.deny = (const char *const[]){"late.example", NULL};
    assert_int_equal(site_change(&site, &changed, &err), 0);
    changed = *site.settings;
    changed.mounts.count = 0;
    assert_int_equal(site_change(&site, &changed, &err), -1);
    assert_string_equal(err.message, "the mounts of sandbox \"box\" cannot change");
    assert_true(site.settings->kept && site.settings->mounts.count == 1);

    json_object_set_new(expected, "kept", json_true());
    json_object_del(expected, "lease_ms");
    json_object_set_new(network, "deny", json_pack("[s]", "late.example"));
    assert_int_equal(json_read_file(site.dir_fd, CONFIG_FILE, CONFIG_VERSION, &found, &err), 0);
    assert_true(json_equal(found, expected));
    assert_int_equal(remove_tree(AT_FDCWD, folder, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_with_no_trust_class_is_refused),
        cmocka_unit_test(each_trust_class_admits_its_own),
        cmocka_unit_test(each_member_of_a_configuration_has_one_row),
        cmocka_unit_test(a_remote_guest_is_told_nothing_of_the_host),
        cmocka_unit_test(a_change_keeps_the_rest_as_it_was_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
