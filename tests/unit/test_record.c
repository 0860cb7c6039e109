/* Records: structs to JSON and back. */
#include "lib/base/record.h"
#include "seeded.h"

RECORD(mount, (BYTES, source, .required = true), (BOOL, writable, .omit_default = true));
RECORD(size, (NUMBER, cpus, .omit_default = true));
RECORD(box, (TEXT, name, .otherwise_text = "none"), (INTEGER, port, .key = "Port", .otherwise = 80),
       (LIST(mount), mounts), (OPTIONAL(mount), home), (OBJECT(size), size, .omit_default = true),
       (STRV, argv), (JSON, labels));

static void what_is_read_is_written_again(void **state)
{
    const char *text =
        "{\"name\":\"a\",\"Port\":1,\"mounts\":[{\"source\":\"/x\",\"writable\":true},{\"source\":"
        "\"/y\"}],\"home\":{\"source\":\"/h\"},\"size\":{\"cpus\":0.5},\"argv\":[\"b\"],\"labels\":[1]}";
    json_t *json = json_loads(text, 0, NULL);
    AUTO_RECORD struct box box = {0};
    assert_int_equal(record_read(&box_record, json, &box, &(struct error){0}), 0);
    json_decref(json);
    assert_string_equal(box.mounts.items[1].source, "/y");
    AUTO_JSON json_t *again = record_write(&box_record, &box);
    AUTO_FREE char *written = json_dumps(again, JSON_COMPACT);
    assert_string_equal(written, text);
}

static void bytes_that_are_not_text_survive(void **state)
{
    AUTO_JSON json_t *json = RECORD_JSON(mount, .source = "/\xff");
    AUTO_RECORD struct mount mount = {0};
    assert_int_equal(record_read(&mount_record, json, &mount, NULL), 0);
    assert_string_equal(mount.source, "/\xff");
}

static void a_wrong_member_is_named_and_gets_its_default(void **state)
{
    static const char *const cases[][2] = {
        {"{\"name\":1,\"Port\":\"2\"}", "name must be a text"},
        {"{\"Port\":1.5}", "Port must be a whole number"},
        {"{\"mounts\":[{}]}", "source must be a text"},
        {"{\"mounts\":{}}", "mounts must be a list of objects"},
        {"{\"argv\":[\"a\",2]}", "argv must be a list of texts"},
        {"{\"home\":[]}", "home must be an object"},
    };
    FOR_EACH(row, cases) {
        AUTO_JSON json_t *json = json_loads((*row)[0], 0, NULL);
        AUTO_RECORD struct box box = {0};
        struct error err;
        assert_int_equal(record_read(&box_record, json, &box, &err), -1);
        assert_string_equal(err.message, (*row)[1]);
        assert_string_equal(box.name, "none");
        assert_int_equal(box.port, 80);
        assert_null(box.argv);
        assert_null(box.home);
        FOR_EACH_ITEM(mount, box.mounts)
            assert_string_equal(mount->source, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_read_is_written_again),
        cmocka_unit_test(bytes_that_are_not_text_survive),
        cmocka_unit_test(a_wrong_member_is_named_and_gets_its_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
