/* Destinations and address classes. Nothing here opens a connection. */
#include "lib/base/text.h"
#include "model/network/destination.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static struct address address_of(const char *text)
{
    struct address address;
    assert_true(address_parse(text, &address));
    return address;
}

static void spellings_become_one_form(void **state)
{
    static const char *const cases[][2] = {
        {"Example.COM", "example.com:80"},
        {"example.com.:443", "example.com:443"},
        {"example.com:", "example.com:80"},
        {"_a.xn--bcher-kva.example:0080", "_a.xn--bcher-kva.example:80"},
        {"127.0.0.1.example", "127.0.0.1.example:80"},
        {"127.0.0.1.", "127.0.0.1:80"},
        {"0177.0.0.01", "127.0.0.1:80"},
        {"0X7F.0.0.0x1", "127.0.0.1:80"},
        {"0x7f000001", "127.0.0.1:80"},
        {"2130706433:65535", "127.0.0.1:65535"},
        {"127.1", "127.0.0.1:80"},
        {"0", "0.0.0.0:80"},
        {"[::ffff:127.0.0.1]", "127.0.0.1:80"},
        {"[::FFFF:7f00:1]:1", "127.0.0.1:1"},
        {"[0:0:0:0:0:0:0:1]:8080", "[::1]:8080"},
    };
    FOR_EACH(item, cases) {
        struct destination destination;
        struct error err;
        assert_int_equal(destination_parse((*item)[0], 80, &destination, &err), 0);
        assert_string_equal(destination_format(&destination, 0).text, (*item)[1]);
    }
}

static void bad_destinations_are_refused(void **state)
{
    static const char *const cases[] = {
        "",
        ".",
        ":80",
        "a..b",
        ".a",
        "a..",
        "user@a",
        "a:80@b",
        "a\\@b",
        "a b",
        "a\tb",
        "a\r\nb",
        "a\x7f",
        "a%2eb",
        "a/b",
        "a#b",
        "b\xc3\xbc.example",
        "*.a",
        "a:0",
        "a:65536",
        "a:-1",
        "a:+1",
        "a: 1",
        "a:1:2",
        "a:http",
        "::1",
        "[::1",
        "[",
        "[]",
        "[::1]x",
        "[::1]]",
        "[1.2.3.4]",
        "[fe80::1%eth0]",
        "1.2.3.4.5",
        "256.0.0.1",
        "08.0.0.1",
        "4294967296",
        "example.1",
        "1.2.3.4 x",
    };
    struct destination destination;
    struct error err;
    FOR_EACH(text, cases)
        if (destination_parse(*text, 80, &destination, &err) == 0)
            fail_msg("\"%s\" was taken for %s", *text, destination.host);
    assert_int_equal(destination_parse("example.com", 0, &destination, &err), -1);
    assert_int_equal(destination_parse("user:hunter2@a", 80, &destination, &err), -1);
    assert_null(strstr(err.message, "hunter2"));
}

static void names_have_a_length_limit(void **state)
{
    char name[256] = "";
    struct destination destination;
    struct error err;
    for (int i = 0; i < 253; i++)
        name[i] = i % 64 == 63 ? '.' : 'a';
    assert_int_equal(destination_parse(name, 80, &destination, &err), 0);
    name[253] = 'a';
    assert_int_equal(destination_parse(name, 80, &destination, &err), -1);
    name[63] = 'a';
    name[64] = '\0';
    assert_int_equal(destination_parse(name, 80, &destination, &err), -1);
}

static void urls_split_at_the_path(void **state)
{
    static const char *const refused[] = {"/a",        "https://a/",   "http:/a",
                                          "http:///a", "http://a#@b/", "http://u@a/"};
    struct destination destination;
    struct error err;
    const char *rest;
    assert_int_equal(destination_parse_url("HTTP://A.b:81?x=@c/", &destination, &rest, &err), 0);
    assert_string_equal(destination_format(&destination, 80).text, "a.b:81");
    assert_string_equal(rest, "?x=@c/");
    FOR_EACH(url, refused)
        assert_int_equal(destination_parse_url(*url, &destination, &rest, &err), -1);
}

static void pins_are_made_canonical(void **state)
{
    static const char *const cases[][3] = {
        {"DB.Example.:10.0.0.5", "db.example", "10.0.0.5"},
        {"db:[FD00:0::5]", "db", "fd00::5"},
        {"db:::1", "db", "::1"},
        {"db:::ffff:10.0.0.5", "db", "10.0.0.5"},
    };
    static const char *const refused[] = {"db",
                                          "db:",
                                          ":10.0.0.5",
                                          "db:other",
                                          "db:10.0.0.5:80",
                                          "db:010.0.0.5",
                                          "1.2.3.4:10.0.0.5",
                                          "a b:10.0.0.5",
                                          "db:[::1"};
    struct error err;
    FOR_EACH(item, cases) {
        AUTO_FREE char *name = NULL;
        AUTO_FREE char *address = NULL;
        assert_int_equal(egress_parse_pin((*item)[0], &name, &address, &err), 0);
        assert_string_equal(name, (*item)[1]);
        assert_string_equal(address, (*item)[2]);
    }
    FOR_EACH(text, refused) {
        char *name, *address;
        assert_int_equal(egress_parse_pin(*text, &name, &address, &err), -1);
        assert_non_null(strstr(err.hint, "NAME:IP"));
    }
}

static void addresses_fall_in_their_classes(void **state)
{
    static const char *const members[] = {
        [ADDRESS_PUBLIC] =
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
            "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 "
            "192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 2a00::1 "
            "64:ff9b::11.0.0.1 2002:b00:1::",
        [ADDRESS_LOOPBACK] = "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::5",
        [ADDRESS_PRIVATE] = "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 "
                            "fc00:: fdff::1 fec0::1",
        [ADDRESS_LINK_LOCAL] = "169.254.0.0 169.254.255.255 fe80::1 febf::1",
        [ADDRESS_SHARED] = "100.64.0.0 100.127.255.255",
        [ADDRESS_MULTICAST] = "224.0.0.0 239.255.255.255 ff02::1",
        [ADDRESS_RESERVED] =
            "0.0.0.0 0.255.255.255 192.0.0.1 192.0.2.1 192.88.99.1 198.18.0.0 198.19.255.255 "
            "198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255 :: ::11.0.0.1 ::ffff:0:b00:1 "
            "64:ff9b:1::1 100::1 2001::1 2001:db8::1 3fff::1 4000::1",
    };
    for (size_t class = 0; class < COUNT(members); class ++) {
        AUTO_FREE char *list = xstrdup(members[class]);
        for (char *rest = list, *text; (text = strsep(&rest, " "));) {
            struct address address = address_of(text);
            if (address_classify(&address) != class)
                fail_msg("%s is not %s", text, address_class_text(class));
        }
    }
}

static void every_form_of_an_ipv4_address_is_classed_alike(void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        uint32_t value = (uint32_t)rand_r(&seed) << 16 ^ (uint32_t)rand_r(&seed);
        unsigned high = value >> 16, low = value & 0xffff;
        struct address plain = address_from_ipv4((struct in_addr){htonl(value)});
        char *forms[] = {xasprintf("%u", value),
                         xasprintf("0x%x", value),
                         xasprintf("0%o.0x%x.%u.", high >> 8, high & 0xff, low),
                         xasprintf("[::ffff:%x:%x]", high, low),
                         xasprintf("[64:ff9b::%x:%x]", high, low),
                         xasprintf("[2002:%x:%x::1]", high, low)};
        FOR_EACH(form, forms) {
            struct destination destination;
            struct error err;
            assert_int_equal(destination_parse(*form, 80, &destination, &err), 0);
            struct address inner = address_unwrap(&destination.address);
            assert_true(destination.is_address && address_equal(&inner, &plain));
            assert_int_equal(address_classify(&destination.address), address_classify(&plain));
            free(*form);
        }
    }
}

static void what_is_accepted_is_stable_and_no_hidden_address(void **state)
{
    static const char alphabet[] = "0011279afxX...::[]-_@% \n";
    unsigned seed = 2;
    int accepted = 0;
    for (int round = 0; round < 50000; round++) {
        char text[12] = "";
        for (int i = rand_r(&seed) % 11; i >= 0; i--)
            text[i] = alphabet[rand_r(&seed) % (sizeof(alphabet) - 1)];
        struct destination first, second;
        struct error err;
        if (destination_parse(text, 80, &first, &err) < 0)
            continue;
        accepted++;
        assert_int_equal(destination_parse(destination_format(&first, 0).text, 0, &second, &err), 0);
        assert_string_equal(first.host, second.host);
        assert_int_equal(first.port, second.port);
        assert_true(first.is_address || !inet_aton(first.host, &(struct in_addr){0}));
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_become_one_form),
        cmocka_unit_test(bad_destinations_are_refused),
        cmocka_unit_test(names_have_a_length_limit),
        cmocka_unit_test(urls_split_at_the_path),
        cmocka_unit_test(pins_are_made_canonical),
        cmocka_unit_test(addresses_fall_in_their_classes),
        cmocka_unit_test(every_form_of_an_ipv4_address_is_classed_alike),
        cmocka_unit_test(what_is_accepted_is_stable_and_no_hidden_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
