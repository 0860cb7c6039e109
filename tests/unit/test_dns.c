/* The resolver inside the sandbox, and its table of names. */
#include "inside/guest/net/dns.h"
#include "lib/base/text.h"
#include "seeded.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <stdio.h>

enum {
    NO_REPLY = -1
};

struct answer {
    int code;
    uint32_t address; /* 0 without a record */
};

static struct names names;

static int forget_names(void **state)
{
    names_clear(&names);
    return 0;
}

static struct buf make_query(const char *name, char type)
{
    struct buf query = {0};
    buf_append(&query, "id\1\0\0\1\0\0\0\0\0\0", NS_HFIXEDSZ);
    while (*name) {
        size_t size = strcspn(name, ".");
        buf_append(&query, &(char){(char)size}, 1);
        buf_append(&query, name, size);
        name += size + (name[size] == '.');
    }
    buf_append(&query, (char[]){0, 0, type, 0, ns_c_in}, 5);
    return query;
}

/* Checks what must hold of every reply. The query is copied so that ASan sees a read past its end. */
static struct answer send_bytes(const char *bytes, size_t length)
{
    AUTO_FREE uint8_t *query = memcpy(xmalloc(length ?: 1), bytes, length);
    uint8_t reply[DNS_MESSAGE_MAX];
    size_t size = dns_answer(&names, query, length, reply);
    if (size == 0)
        return (struct answer){NO_REPLY};
    struct answer answer = {reply[3] & 0xf};
    assert_memory_equal(reply, query, 2);
    assert_int_equal(reply[2] & 0x82, 0x80); /* a response, and not truncated */
    if (reply[7]) {
        size -= 16;
        assert_memory_equal(reply + size, "\xc0\x0c\0\1\0\1\0\0\x0e\x10\0\4", 12);
        for (size_t i = 12; i < 16; i++)
            answer.address = answer.address << 8 | reply[size + i];
    }
    assert_in_range(size, NS_HFIXEDSZ, length);
    assert_int_equal(reply[5], size > NS_HFIXEDSZ);
    assert_memory_equal(reply + NS_HFIXEDSZ, query + NS_HFIXEDSZ, size - NS_HFIXEDSZ);
    return answer;
}

static struct answer ask(const char *name, char type)
{
    AUTO_BUF struct buf query = make_query(name, type);
    return send_bytes(query.data, query.length);
}

static void only_host_names_of_type_a_get_an_address(void **state)
{
    static const struct {
        const char *name;
        char type;
        struct answer answer;
    } cases[] = {
        {"localhost", ns_t_a, {ns_r_noerror, 0x7f000001}},
        {"app.LocalHost", ns_t_a, {ns_r_noerror, 0x7f000001}},
        {"site.test", ns_t_aaaa, {ns_r_noerror}},
        {"site.test", ns_t_txt, {ns_r_noerror}},
        {"1.0.18.198.in-addr.arpa", ns_t_ptr, {ns_r_noerror}},
        {"", ns_t_a, {ns_r_nxdomain}},
        {"a b.test", ns_t_a, {ns_r_nxdomain}},
        {"site.test:22", ns_t_a, {ns_r_nxdomain}},
        {"caf\xc3\xa9.test", ns_t_a, {ns_r_nxdomain}},
    };
    FOR_EACH(item, cases) {
        struct answer answer = ask(item->name, item->type);
        assert_int_equal(answer.code, item->answer.code);
        assert_int_equal(answer.address, item->answer.address);
    }
    assert_int_equal(names.count, 0);
    assert_true(names_in_range(ask("notlocalhost", ns_t_a).address));
    assert_true(names_in_range(ask("localhost.test", ns_t_a).address));
}

static void malformed_queries_are_refused(void **state)
{
    static const struct {
        size_t at;
        char byte;
        int code;
    } changes[] = {
        {2, '\x81', NO_REPLY},     {2, '\x28', ns_r_notimpl},  {5, 0, ns_r_formerr},
        {5, 2, ns_r_formerr},      {12, '\xc0', ns_r_formerr}, {14, '.', ns_r_nxdomain},
        {14, '\0', ns_r_nxdomain},
    };
    FOR_EACH(change, changes) {
        AUTO_BUF struct buf query = make_query("site.test", ns_t_a);
        query.data[change->at] = change->byte;
        assert_int_equal(send_bytes(query.data, query.length).code, change->code);
    }
    AUTO_BUF struct buf query = make_query("site.test", ns_t_a);
    for (size_t length = 0; length < query.length; length++)
        assert_int_equal(send_bytes(query.data, length).code, length < NS_HFIXEDSZ ? NO_REPLY : ns_r_formerr);
    assert_int_equal(names.count, 0);
}

static void names_of_any_length_and_case_come_back(void **state)
{
    for (int round = 0; round < 5000; round++) {
        char name[300] = "", lower[300] = "";
        size_t length = 1 + random_below(270), label = 0;
        for (size_t i = 0; i < length; i++) {
            bool dot = label == NS_MAXLABEL || (label > 0 && random_below(30) == 0);
            name[i] = (dot ? "." : "abXY09-_")[dot ? 0 : random_below(8)];
            lower[i] = (char)tolower(name[i]);
            label = dot ? 0 : label + 1;
        }
        if (label == 0)
            lower[--length] = '\0';
        struct answer answer = ask(name, ns_t_a);
        assert_int_equal(answer.code, length <= 253 ? ns_r_noerror : ns_r_formerr);
        if (length <= 253)
            assert_string_equal(names_find(&names, answer.address), lower);
    }
}

static void damaged_queries_assign_only_clean_names(void **state)
{
    for (int round = 0; round < 50000; round++) {
        AUTO_BUF struct buf query = make_query("some.name.of-a.site.test", ns_t_a);
        for (size_t extra = random_size(9) - 1; extra > 0; extra--)
            buf_append(&query, &(char){(char)random_below(256)}, 1);
        for (size_t changes = random_size(3); changes > 0; changes--)
            query.data[random_below(query.length)] = (char)random_below(256);
        uint32_t address = send_bytes(query.data, query.length).address;
        const char *name = address ? names_find(&names, address) : "";
        assert_int_equal(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_."), strlen(name));
    }
}

static void a_full_table_refuses_new_names_and_keeps_the_old(void **state)
{
    static uint32_t addresses[NAMES_MAX];
    char name[32];
    assert_null(names_find(&names, 0xc6120001));
    for (int i = 0; i < NAMES_MAX; i++) {
        snprintf(name, sizeof(name), "n%d.test", i);
        addresses[i] = ask(name, ns_t_a).address;
        assert_in_range(addresses[i], 0xc6120001, 0xc613ffff);
    }
    assert_int_equal(ask("one-more.test", ns_t_a).code, ns_r_servfail);
    for (int i = 0; i < NAMES_MAX; i++) {
        snprintf(name, sizeof(name), "n%d.test", i);
        assert_int_equal(ask(name, ns_t_a).address, addresses[i]);
        assert_string_equal(names_find(&names, addresses[i]), name);
    }
    assert_false(names_in_range(0xc611ffff) || names_in_range(0xc6140000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(only_host_names_of_type_a_get_an_address, forget_names),
        cmocka_unit_test_teardown(malformed_queries_are_refused, forget_names),
        cmocka_unit_test_teardown(names_of_any_length_and_case_come_back, forget_names),
        cmocka_unit_test_teardown(damaged_queries_assign_only_clean_names, forget_names),
        cmocka_unit_test_teardown(a_full_table_refuses_new_names_and_keeps_the_old, forget_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
