/* Tree streams: round trips of random trees, the rules for destinations, and hostile or cut streams. */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "lib/filetree/wire.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static struct error err;
static struct tree_tally tally; /* of the latest unpack() */
static char *scratch;

static int enter_scratch(void **state)
{
    scratch = xasprintf("%s/hutch-tree-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    srandom(1);
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int leave_scratch(void **state)
{
    AUTO_FREE char *path = TAKE(scratch);
    return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, path, &err);
}

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void make_folder(const char *path)
{
    assert_int_equal(make_folders(AT_FDCWD, path, 0755, &err), 0);
}

static void make_file(const char *path, const char *text)
{
    assert_int_equal(file_replace(AT_FDCWD, path, text, strlen(text), false, &err), 0);
}

static void remove_path(const char *path)
{
    assert_int_equal(remove_tree(AT_FDCWD, path, &err), 0);
}

static void assert_file(const char *path, const char *text)
{
    AUTO_BUF struct buf content = {0};
    assert_int_equal(file_read(AT_FDCWD, path, 1 << 20, &content, &err), 0);
    assert_string_equal(buf_text(&content), text);
}

static struct stat info_of(const char *path)
{
    struct stat info;
    assert_int_equal(lstat(path, &info), 0);
    return info;
}

static int is_entry(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

static int count_entries(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_entry, NULL);
    assert_true(count >= 0);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

/* Everything that a copy must keep, found without the packer. */
static void describe(const char *path, struct buf *out)
{
    struct stat info = info_of(path);
    buf_printf(out, "(%o %jd.%ld ", info.st_mode, (intmax_t)info.st_mtime, info.st_mtim.tv_nsec);
    if (S_ISREG(info.st_mode)) {
        assert_int_equal(file_read(AT_FDCWD, path, 1 << 20, out, &err), 0);
    } else if (S_ISLNK(info.st_mode)) {
        buf_commit(out, (size_t)readlink(path, buf_reserve(out, PATH_MAX), PATH_MAX));
    } else {
        struct dirent **entries;
        int count = scandir(path, &entries, is_entry, alphasort);
        for (int i = 0; i < count; i++) {
            AUTO_FREE char *child = xasprintf("%s/%s", path, entries[i]->d_name);
            buf_append_text(out, entries[i]->d_name);
            describe(child, out);
            free(entries[i]);
        }
        free(entries);
    }
    buf_append_text(out, ")");
}

static void assert_described(const char *path, const struct buf *expected)
{
    AUTO_BUF struct buf actual = {0};
    describe(path, &actual);
    assert_int_equal(actual.length, expected->length);
    assert_memory_equal(actual.data, expected->data, actual.length);
}

static char *random_text(size_t length, bool slashes)
{
    char *text = xcalloc(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        while (!text[i] || (!slashes && text[i] == '/'))
            text[i] = (char)random();
    return text;
}

static void grow(const char *path, int depth)
{
    size_t kind = depth == 0 ? 0 : depth == 3 ? 1 + below(3) : below(4);
    if (kind == 0) {
        make_folder(path);
        for (size_t i = below(8); i > 0; i--) {
            AUTO_FREE char *name = random_text(below(8) ? below(9) : NAME_MAX - 1, false);
            AUTO_FREE char *child = xasprintf("%s/%s%zu", path, name, i);
            grow(child, depth + 1);
        }
        assert_int_equal(chmod(path, 0500 | below(02000)), 0);
    } else if (kind == 1) {
        AUTO_FREE char *target = random_text(1 + below(1000), true);
        assert_int_equal(symlink(target, path), 0);
    } else {
        AUTO_FREE char *text = random_text(below(4) ? below(3) : below(40000), true);
        make_file("fresh", text);
        assert_int_equal(chmod("fresh", 0400 | below(01000)), 0);
        assert_int_equal(rename("fresh", path), 0);
    }
    struct timespec when = {(time_t)below(2000000000), (long)below(1000000000)};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){when, when}, AT_SYMLINK_NOFOLLOW), 0);
}

static int drain(struct packer *packer, struct buf *stream)
{
    ssize_t length;
    do {
        size_t capacity = TREE_BUFFER_MIN + below(20000);
        AUTO_FREE char *buffer = xmalloc(capacity);
        length = packer_read(packer, buffer, capacity, &err);
        buf_append(stream, buffer, (size_t)MAX(length, 0));
    } while (length > 0);
    packer_destroy(packer);
    return (int)length;
}

static int pack(const char *source, struct buf *stream)
{
    struct packer *packer;
    struct tree_tally sent = {0};
    return packer_create(source, &sent, &packer, &err) < 0 ? -1 : drain(packer, stream);
}

/* Feeds the stream in random pieces. Returns 1 if it was whole, 0 if it was cut short, or -1. */
static int unpack(const struct buf *stream, const char *destination, const char *name)
{
    tally = (struct tree_tally){0};
    struct unpacker *unpacker = unpacker_create(destination, name, &tally);
    int result = 0;
    for (size_t at = 0, length; result == 0 && at < stream->length; at += length) {
        length = 1 + below(below(4) ? 30 : 10000);
        length = MIN(length, stream->length - at);
        result = unpacker_write(unpacker, stream->data + at, length, &err);
    }
    if (result == 0)
        result = unpacker_finished(unpacker);
    unpacker_destroy(unpacker);
    return result;
}

static int copy(const char *source, const char *destination)
{
    AUTO_BUF struct buf stream = {0};
    AUTO_FREE char *name = tree_source_name(source);
    return pack(source, &stream) < 0 ? -1 : unpack(&stream, destination, name);
}

static void add(struct buf *stream, enum record_kind kind, const char *name, const char *payload)
{
    struct tree_record record =
        tree_record_swap((struct tree_record){kind, strlen(name), 06755, .size = strlen(payload)});
    buf_append(stream, &record, sizeof(record));
    buf_printf(stream, "%s%s", name, payload);
}

static void add_file(struct buf *stream, const char *name, const char *text)
{
    add(stream, RECORD_FILE, name, "");
    add(stream, RECORD_DATA, "", text);
    add(stream, RECORD_LEAVE, "", "");
}

static void test_random_trees_come_back_the_same(void **state)
{
    for (int round = 0; round < 40; round++) {
        AUTO_BUF struct buf expected = {0};
        grow("tree", 0);
        describe("tree", &expected);
        assert_int_equal(copy("tree", "copy"), 1);
        assert_described("copy", &expected);
        mode_t mode = info_of("copy").st_mode;
        assert_int_equal(rename("copy", "again"), 0);
        assert_int_equal(rename("tree", "copy"), 0);
        AUTO_BUF struct buf stream = {0};
        assert_int_equal(pack("copy", &stream), 0);
        assert_int_equal(unpack(&stream, ".", "again"), 1); /* over itself, read-only folders and all */
        assert_int_equal(info_of("again").st_mode, mode);
        assert_int_equal(count_entries("again"), count_entries("copy"));
        remove_path("copy");
        remove_path("again");
    }
}

static void test_destinations_follow_cp(void **state)
{
    static const char *const cases[][3] = {
        {"src/f", "out/new", "out/new"},     {"src/f", "out", "out/f"},
        {"src/f", "out/a/b/", "out/a/b/f"},  {"src/f", "out/a/b", "out/a/b"},
        {"src", "out", "out/src/f"},         {"src//", "out/.", "out/src/f"},
        {"src", "out/new", "out/new/f"},     {"src", "out/new/", "out/new/src/f"},
        {"src/.", "out", "out/f"},           {"src/.", "out/new", "out/new/f"},
        {"src/./", "out/new/", "out/new/f"}, {"to-src", "out", "out/to-src/f"},
        {"src/f", "to-out/", "out/f"},
    };
    make_folder("src");
    make_file("src/f", "text");
    assert_int_equal(chmod("src", 0777) | symlink("src", "to-src") | symlink("out", "to-out"), 0);
    FOR_EACH(row, cases) {
        assert_int_equal(mkdir("out", 0700), 0);
        assert_int_equal(copy((*row)[0], (*row)[1]), 1);
        assert_file((*row)[2], "text");
        assert_int_equal(count_entries("out"), 1);
        assert_int_equal(info_of("out").st_mode, S_IFDIR | 0700);
        remove_path("out");
    }
}

static void test_sandbox_paths(void **state)
{
    static const char *const cases[][2] = {{"", "/workspace"},      {"a/", "/workspace/a/"},
                                           {"~", "/home/agent"},    {"~/a", "/home/agent/a"},
                                           {"~a", "/workspace/~a"}, {"/tmp", "/tmp"}};
    FOR_EACH(row, cases) {
        AUTO_FREE char *path = tree_sandbox_path((*row)[0]);
        assert_string_equal(path, (*row)[1]);
    }
}

static void test_what_is_in_the_way_is_kept(void **state)
{
    make_folder("src/folder");
    make_folder("out/file");
    make_file("file", "text");
    assert_int_equal(mkfifo("pipe", 0600) | symlink("out", "link"), 0);
    static const char *const cases[][2] = {
        {"src", "file"}, {"file", "out"}, {"file", "pipe"}, {"file", "link"}, {"src/.", "link"}};
    FOR_EACH(row, cases) {
        assert_int_equal(copy((*row)[0], (*row)[1]), -1);
        assert_int_equal(err.code, ERR_ALREADY_EXISTS);
    }
    assert_file("file", "text");
    assert_true(S_ISFIFO(info_of("pipe").st_mode));
    assert_int_equal(count_entries("out"), 1);
}

static void test_a_cut_stream_leaves_the_old_file(void **state)
{
    AUTO_BUF struct buf stream = {0};
    add_file(&stream, "", "new text");
    make_file("file", "old");
    for (size_t length = 0; length < stream.length; length++) {
        assert_int_equal(unpack(&(struct buf){stream.data, length}, "file", "name"), 0);
        assert_file("file", "old");
        assert_int_equal(count_entries("."), 1);
    }
}

static void test_a_failed_write_names_the_file_and_leaves_the_old_one(void **state)
{
    AUTO_BUF struct buf stream = {0};
    add_file(&stream, "", "more than eight bytes");
    make_file("file", "old");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8, before.rlim_max});
    int result = unpack(&stream, "file", "name");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -1);
    assert_string_equal(err.message, "cannot write file: File too large");
    assert_file("file", "old");
}

static void test_names_cannot_leave_their_folder(void **state)
{
    static const char *const names[] = {"", ".", "..", "../escaped", "a/b", "a/"};
    static const enum record_kind kinds[] = {RECORD_FOLDER, RECORD_FILE, RECORD_LINK};
    FOR_EACH(name, names)
        FOR_EACH(kind, kinds) {
            AUTO_BUF struct buf stream = {0};
            add(&stream, RECORD_FOLDER, "", "");
            add(&stream, *kind, *name, *kind == RECORD_LINK ? "target" : "");
            assert_int_equal(unpack(&stream, "out", NULL), -1);
            assert_int_equal(count_entries("out"), 0);
            assert_int_equal(count_entries("."), 1);
        }
}

static void test_the_stream_has_one_top_entry_and_cannot_name_it(void **state)
{
    AUTO_BUF struct buf named = {0}, twice = {0}, climbing = {0}, link = {0};
    add_file(&named, "chosen", "text");
    add_file(&twice, "", "text");
    add_file(&twice, "second", "text");
    add(&climbing, RECORD_FOLDER, "", "");
    add(&climbing, RECORD_LEAVE, "", "");
    add(&climbing, RECORD_LEAVE, "", "");
    add(&link, RECORD_LINK, "", "target");
    const struct buf *streams[] = {&named, &twice, &climbing, &link};
    FOR_EACH(stream, streams) {
        assert_int_equal(unpack(*stream, ".", "top"), -1);
        remove_path("top");
        assert_int_equal(count_entries("."), 0);
    }
}

static void test_links_are_replaced_and_never_followed(void **state)
{
    make_folder("outside");
    make_file("outside/secret", "secret");
    AUTO_BUF struct buf before = {0}, stream = {0};
    describe("outside", &before);
    add(&stream, RECORD_FOLDER, "", "");
    add(&stream, RECORD_LINK, "file", "../outside/secret");
    add_file(&stream, "file", "planted");
    add(&stream, RECORD_LINK, "folder", "../outside");
    add(&stream, RECORD_FOLDER, "folder", "");
    add_file(&stream, "secret", "planted");
    for (int round = 0; round < 2; round++) {
        assert_int_equal(unpack(&stream, "out", NULL), -1);
        assert_string_equal(err.message, "cannot put a folder at out/folder, which is a link");
        assert_file("out/file", "planted");
        assert_int_equal(info_of("out/file").st_mode, S_IFREG | 0755);
        assert_described("outside", &before);
    }
}

static void test_damaged_streams_stay_inside(void **state)
{
    make_folder("outside");
    make_folder("src/aa/bb");
    make_file("src/aa/cc", "text");
    assert_int_equal(symlink("../../outside", "src/ab") | symlink("../../../outside", "src/aa/ba"), 0);
    AUTO_BUF struct buf before = {0}, stream = {0};
    describe("outside", &before);
    assert_int_equal(pack("src", &stream), 0);
    for (int round = 0; round < 1000; round++) {
        static const char likely[] = "\0\1\2\3\4\5\6\7./ab\xff";
        AUTO_BUF struct buf damaged = {0};
        buf_append(&damaged, stream.data, stream.length);
        for (size_t i = 1 + below(3); i > 0; i--)
            damaged.data[below(damaged.length)] = likely[below(sizeof(likely))];
        make_folder("parent");
        unpack(&damaged, "parent", "top");
        remove_path("parent/top");
        assert_int_equal(count_entries("parent"), 0);
        assert_int_equal(count_entries("."), 3);
        assert_described("outside", &before);
    }
}

static void test_depth_is_capped(void **state)
{
    AUTO_BUF struct buf stream = {0}, path = {0}, packed = {0};
    buf_append_text(&path, "top");
    add(&stream, RECORD_FOLDER, "", "");
    for (int depth = 1; depth < TREE_DEPTH_MAX; depth++) {
        add(&stream, RECORD_FOLDER, "d", "");
        buf_append_text(&path, "/d");
    }
    add(&stream, RECORD_FOLDER, "d", "");
    assert_int_equal(unpack(&stream, "top", NULL), -1);
    assert_int_equal(err.code, ERR_TOO_LARGE);
    assert_int_equal(count_entries(path.data), 0);
    assert_int_equal(copy("top", "copy"), 1);
    buf_append_text(&path, "/d");
    make_folder(path.data);
    assert_int_equal(pack("top", &packed), -1);
    assert_int_equal(err.code, ERR_TOO_LARGE);
}

static void test_pipes_are_skipped(void **state)
{
    make_folder("src");
    make_file("src/file", "text");
    assert_int_equal(mkfifo("src/pipe", 0600), 0);
    assert_int_equal(copy("src", "out"), 1);
    assert_int_equal(count_entries("out"), 1);
    assert_true(tally.files == 1 && tally.bytes == 4 && tally.skipped == 1);
    assert_int_equal(copy("src/pipe", "pipe"), -1);
    assert_int_equal(err.code, ERR_INVALID_ARGUMENT);
}

static int pack_while_resizing(off_t size, struct buf *stream)
{
    struct packer *packer;
    struct tree_tally sent = {0};
    make_file("file", "text");
    assert_int_equal(packer_create("file", &sent, &packer, &err), 0);
    assert_int_equal(truncate("file", size), 0);
    return drain(packer, stream);
}

static void test_sizes_that_change_or_mislead(void **state)
{
    AUTO_BUF struct buf shrunk = {0}, grown = {0};
    assert_int_equal(pack_while_resizing(2, &shrunk), -1);
    assert_string_equal(err.message, "file changed while it was being read");
    assert_int_equal(pack_while_resizing(100, &grown), 0);
    assert_int_equal(unpack(&grown, "out", "file"), 1);
    assert_int_equal(info_of("out").st_size, 4);
    assert_int_equal(copy("/proc/self/comm", "out"), 1);
    assert_file("out", "test_tree\n");
}

#define TEST(fn) cmocka_unit_test_setup_teardown(fn, enter_scratch, leave_scratch)

static void note_failure(void *messages, const struct error *why)
{
    buf_printf(messages, "%s\n", why->message);
}

static void test_a_copy_can_go_on_past_a_file_that_shrinks_or_is_too_large(void **state)
{
    AUTO_FREE char *long_text = random_text(4 * TREE_BUFFER_MIN, true);
    make_folder("source");
    make_folder("copy");
    make_file("source/fine", "fine");
    make_file("source/shrinks", long_text);
    make_file("source/large", long_text);
    make_file("copy/shrinks", "old");

    AUTO_BUF struct buf stream = {0}, messages = {0};
    struct packer *packer;
    assert_int_equal(packer_create("source", &(struct tree_tally){0}, &packer, &err), 0);
    packer_keep_going(packer);
    for (ssize_t length = 1; length > 0;) {
        length = packer_read(packer, buf_reserve(&stream, TREE_BUFFER_MIN), TREE_BUFFER_MIN, &err);
        assert_true(length >= 0);
        buf_commit(&stream, (size_t)length);
        if (memmem(stream.data, stream.length, "shrinks", strlen("shrinks")))
            assert_int_equal(truncate("source/shrinks", 1), 0);
    }
    packer_destroy(packer);

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){TREE_BUFFER_MIN, before.rlim_max});
    tally = (struct tree_tally){.on_failure = note_failure, .context = &messages};
    struct unpacker *unpacker = unpacker_create("copy", NULL, &tally);
    bool whole =
        unpacker_write(unpacker, stream.data, stream.length, &err) == 0 && unpacker_finished(unpacker);
    unpacker_destroy(unpacker);
    setrlimit(RLIMIT_FSIZE, &before);

    assert_true(whole);
    assert_non_null(strstr(buf_text(&messages), "source/shrinks changed"));
    assert_non_null(strstr(buf_text(&messages), "cannot write copy/large: File too large"));
    assert_file("copy/fine", "fine");
    assert_file("copy/shrinks", "old");
    assert_int_equal(count_entries("copy"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_random_trees_come_back_the_same),
        TEST(test_destinations_follow_cp),
        TEST(test_sandbox_paths),
        TEST(test_what_is_in_the_way_is_kept),
        TEST(test_a_cut_stream_leaves_the_old_file),
        TEST(test_a_failed_write_names_the_file_and_leaves_the_old_one),
        TEST(test_names_cannot_leave_their_folder),
        TEST(test_the_stream_has_one_top_entry_and_cannot_name_it),
        TEST(test_links_are_replaced_and_never_followed),
        TEST(test_damaged_streams_stay_inside),
        TEST(test_depth_is_capped),
        TEST(test_pipes_are_skipped),
        TEST(test_sizes_that_change_or_mislead),
        TEST(test_a_copy_can_go_on_past_a_file_that_shrinks_or_is_too_large),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
