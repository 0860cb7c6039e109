/* Properties of src/base, over seeded random input. */
#include "seeded.h"

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

static void base64_comes_back_whole_or_not_at_all(void **state)
{
    char bytes[64];
    for (size_t length = 0; length < sizeof(bytes); length++) {
        bytes[length] = (char)random_below(256);
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf back = {0};
        base64_append_encoded(&text, bytes, length);
        assert_true(base64_append_decoded(&back, buf_text(&text), text.length));
        assert_false(length > 0 && base64_append_decoded(&back, text.data, text.length - 1));
        assert_false(base64_append_decoded(&back, "QUJD*", 5));
        assert_int_equal(back.length, length);
        assert_memory_equal(buf_text(&back), bytes, length);
        assert_int_equal(buf_text(&back)[length], '\0');
    }
}

static void buf_is_a_queue(void **state)
{
    AUTO_BUF struct buf buf = {0};
    size_t head = 0, tail = 0, most = 0;
    for (int step = 0; step < 20000; step++) {
        size_t size = random_size(12);
        if (random_below(2)) {
            char *room = buf_reserve(&buf, size);
            size_t used = random_below(size + 1);
            for (size_t i = 0; i < used; i++)
                room[i] = pattern_at(tail++);
            buf_commit(&buf, used);
            most = tail - head + size > most ? tail - head + size : most;
        } else if (size <= buf.length) {
            for (size_t i = 0; i < size; i++)
                assert_true(buf.data[i] == pattern_at(head++));
            buf_consume(&buf, size);
        }
        assert_int_equal(buf.length, tail - head);
        assert_int_equal(buf_text(&buf)[buf.length], '\0');
        assert_true(buf.length > 0 ? buf.capacity <= 2 * most + 64 : !buf.memory);
    }
}

static void buf_formats_and_hands_over(void **state)
{
    struct buf buf = {0};
    buf_printf(&buf, "%s-%d", "abc", 12);
    buf_consume(&buf, 2);
    AUTO_FREE char *text = buf_take(&buf);
    AUTO_FREE char *empty = buf_take(&buf);
    assert_string_equal(text, "c-12");
    assert_string_equal(empty, "");
}

/* Valid characters, broken ones, and those that json_bytes() uses for stray bytes. */
static char *random_text(void)
{
    struct buf text = {0};
    for (size_t left = random_size(4); left > 0; left--) {
        uint32_t choices[] = {1 + random_below(0xa0), 1 + random_below(0x10ffff),
                              0x10fe00 + random_below(0x100)};
        if (random_below(4))
            utf8_append(&text, choices[random_below(COUNT(choices))]);
        else
            buf_append(&text, (char[]){(char)(0x80 + random_below(0x80))}, 1);
        if (text.length > 1 && !random_below(8))
            text.data[--text.length] = '\0';
    }
    return buf_take(&text);
}

static bool is_utf8(const char *text)
{
    AUTO_JSON json_t *checked = json_string(text);
    return checked != NULL;
}

static void utf8_agrees_with_libc(void **state)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = random_text();
        for (const char *at = text; *at; at++) {
            wchar_t expected = 0;
            uint32_t character = 0;
            size_t size = mbrtowc(&expected, at, strlen(at), &(mbstate_t){0});
            bool valid = size <= 4 && expected <= 0x10ffff;
            assert_int_equal(utf8_decode(at, strlen(at), &character), valid ? size : 0);
            assert_int_equal(character, valid ? expected : 0);
        }
    }
}

static void json_carries_any_bytes(void **state)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = random_text();
        AUTO_JSON json_t *sent = json_from_strv((char *[]){text, NULL});
        AUTO_FREE char *wire = json_dumps(sent, 0);
        AUTO_JSON json_t *received = json_loads(wire, 0, NULL);
        AUTO_STRV char **back = json_to_strv(received);
        assert_non_null(back);
        assert_string_equal(back[0], text);

        AUTO_JSON json_t *readable = json_text(text);
        assert_true(is_utf8(json_string_value(readable)));
        assert_int_equal(streq(json_string_value(readable), text), is_utf8(text));
    }
    AUTO_JSON json_t *with_nul = json_stringn("a\0b", 3);
    assert_null(json_to_bytes(with_nul));
}

static void printable_text_has_no_controls(void **state)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = random_text();
        AUTO_FREE char *safe = text_printable(text);
        AUTO_FREE char *again = text_printable(safe);
        assert_true(is_utf8(safe));
        assert_string_equal(again, safe);
        for (const unsigned char *at = (unsigned char *)safe; *at; at++)
            assert_true((*at >= ' ' || *at == '\n' || *at == '\t') && *at != 0x7f &&
                        (*at != 0xc2 || at[1] >= 0xa0));
    }
}

static void a_path_is_within_whole_folders_only(void **state)
{
    assert_true(path_is_within("/a/b", "/a/b"));
    assert_true(path_is_within("/a/b/c", "/a/b"));
    assert_true(path_is_within("/a", "/"));
    assert_false(path_is_within("/a/bc", "/a/b"));
    assert_false(path_is_within("/a", "/a/b"));
    assert_false(path_is_within("a", "/"));
}

static void parses_numbers_as_people_type_them(void **state)
{
    static const struct {
        const char *text;
        int64_t milliseconds;
    } durations[] = {{"500ms", 500},
                     {"30", 30000},
                     {"1.5m", 90000},
                     {"1h30M", 5400000},
                     {"7d", 604800000},
                     {"1.001s", 1001},
                     {"2.3m", 138000},
                     {""},
                     {"0"},
                     {"-1s"},
                     {"1e3"},
                     {"1m30"},
                     {"s"},
                     {"."},
                     {"1.2.3s"},
                     {"0x10"},
                     {"400d"},
                     {"inf"}};
    struct error err;
    FOR_EACH(item, durations) {
        int64_t value = 0;
        assert_int_equal(parse_duration(item->text, &value, &err), item->milliseconds ? 0 : -1);
        assert_int_equal(value, item->milliseconds);
    }
    int64_t value = 0;
    static const char *const refused[] = {
        "", "-", "+1", " 1", "1 ", "0x1", "11", "-11", "99999999999999999999"};
    FOR_EACH(text, refused)
        assert_int_equal(parse_integer(*text, -10, 10, &value, &err), -1);
    assert_int_equal(parse_integer("-10", -10, 10, &value, &err), 0);
    assert_int_equal(value, -10);
}

static void grow_tree(int dir_fd, const char *outside, int depth)
{
    for (uint32_t left = random_below(7); left > 0; left--) {
        AUTO_FREE char *name = xasprintf("-%u \n", left);
        uint32_t kind = random_below(depth < 5 ? 5 : 3);
        if (kind == 0) {
            assert_int_equal(symlinkat(outside, dir_fd, name), 0);
        } else if (kind < 3) {
            assert_int_equal(mknodat(dir_fd, name, kind == 1 ? S_IFREG : S_IFIFO, 0), 0);
        } else {
            assert_int_equal(mkdirat(dir_fd, name, 0700), 0);
            AUTO_FD int inner = openat(dir_fd, name, O_RDONLY);
            grow_tree(inner, outside, depth + 1);
            assert_int_equal(fchmod(inner, random_below(8) << 6), 0);
        }
    }
}

static void remove_tree_clears_only_its_tree(void **state)
{
    char top[] = "/tmp/hutch-test-XXXXXX";
    struct error err;
    assert_non_null(mkdtemp(top));
    AUTO_FD int top_fd = open(top, O_RDONLY);
    assert_int_equal(file_replace(top_fd, "kept", "", 0, false, &err), 0);
    for (int round = 0; round < 30; round++) {
        assert_int_equal(make_folders(top_fd, "tree/a/b", 0700, &err), 0);
        AUTO_FD int fd = openat(top_fd, "tree/a", O_RDONLY);
        for (int level = round == 0 ? 3000 : 0; level > 0; level--) {
            AUTO_FD int outer = fd;
            assert_int_equal(mkdirat(outer, "deeper", 0700), 0);
            fd = openat(outer, "deeper", O_RDONLY);
        }
        grow_tree(fd, top, 0);
        close_fd(&fd);
        assert_int_equal(remove_tree(top_fd, "tree", &err), 0);
        assert_int_equal(faccessat(top_fd, "tree", F_OK, 0), -1);
        assert_int_equal(faccessat(top_fd, "kept", F_OK, 0), 0);
    }
    assert_int_equal(remove_tree(top_fd, "tree", &err), 0);
    assert_int_equal(remove_tree(AT_FDCWD, top, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_comes_back_whole_or_not_at_all),
        cmocka_unit_test(buf_is_a_queue),
        cmocka_unit_test(buf_formats_and_hands_over),
        cmocka_unit_test(utf8_agrees_with_libc),
        cmocka_unit_test(json_carries_any_bytes),
        cmocka_unit_test(printable_text_has_no_controls),
        cmocka_unit_test(a_path_is_within_whole_folders_only),
        cmocka_unit_test(parses_numbers_as_people_type_them),
        cmocka_unit_test(remove_tree_clears_only_its_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
