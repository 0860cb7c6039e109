/* The paths of a layer's entries, and the choice of a platform. */
#include "seeded.h"

#include "host/image/extract.h"
#include "host/image/manifest.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void paths_are_cleaned(void **state)
{
    static const char *const cases[][2] = {
        {"./", ""},           {"/", ""},    {"//a/./b//", "a/b"}, {"...", "..."},
        {"..a/.b", "..a/.b"}, {"..", NULL}, {"a/../a", NULL},     {"a/../", NULL}};
    AUTO_BUF struct buf clean = {0}, deep = {0};
    struct error err;
    FOR_EACH(each, cases) {
        assert_int_equal(tar_clean_path((*each)[0], &clean, &err), (*each)[1] ? 0 : -1);
        if ((*each)[1])
            assert_string_equal(buf_text(&clean), (*each)[1]);
    }
    while (deep.length < PATH_MAX)
        buf_append_text(&deep, "a/");
    assert_int_equal(tar_clean_path(deep.data, &clean, &err), 0);
    buf_append_text(&deep, "a");
    assert_int_equal(tar_clean_path(deep.data, &clean, &err), -1);
    assert_int_equal(err.code, ERR_TOO_LARGE);
}

static char *random_path(const char *outside, bool climbing)
{
    static const char *const names[] = {"a",     "b",        "a",  "b",  "bait", ".",
                                        ".wh.a", ".wh.bait", "..", "..", ".."};
    struct buf path = {0};
    buf_append_text(&path, climbing && random_below(3) == 0 ? outside : ".");
    for (uint32_t left = random_below(3) + !climbing; left > 0; left--)
        buf_printf(&path, "/%s", names[random_below(COUNT(names) - (climbing ? 0 : 3))]);
    return buf_take(&path);
}

static int random_tar(const char *outside)
{
    static const mode_t types[] = {AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFLNK, 0};
    int fd = memfd_create("tar", MFD_CLOEXEC);
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_fd(tar, fd);
    for (uint32_t left = 2 + random_below(5); left > 0; left--) {
        AUTO_FREE char *path = random_path(outside, false), *target = random_path(outside, true);
        struct archive_entry *entry = archive_entry_new();
        mode_t type = types[random_below(COUNT(types))];
        archive_entry_set_pathname(entry, path);
        archive_entry_set_mode(entry, (type ?: AE_IFREG) | 0777);
        archive_entry_set_symlink(entry, type == AE_IFLNK ? target : NULL);
        archive_entry_set_hardlink(entry, type ? NULL : target);
        assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
    return fd;
}

static bool is_untouched(int dir_fd, const char *name, const struct stat *before)
{
    struct stat now;
    return fstatat(dir_fd, name, &now, 0) == 0 && now.st_mode == before->st_mode &&
           now.st_uid == before->st_uid && now.st_nlink == before->st_nlink &&
           now.st_mtime == before->st_mtime;
}

enum {
    ROUNDS = 600
};

/* Each layer lies three folders deep, which is as far as random_path() climbs. */
static int extract_random_layers(void *context, struct error *err)
{
    static const char *const watched[] = {".", "bait", "1", "1/2"};
    const struct ids ids = ids_for_host();
    AUTO_FD int outside = open(context, O_RDONLY | O_DIRECTORY);
    if (make_folders(outside, "1/2/root", 0700, err) < 0 ||
        file_replace(outside, "bait", "", 0, false, err) < 0)
        return -1;
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (remove_tree(outside, "1/2/root", err) < 0 || make_folders(outside, "1/2/root", 0700, err) < 0)
            return -1;
        struct stat before[COUNT(watched)];
        for (size_t i = 0; i < COUNT(watched); i++) {
            utimensat(outside, watched[i], (struct timespec[]){{1}, {1}}, 0);
            fstatat(outside, watched[i], &before[i], 0);
        }
        _Atomic uint64_t position;
        AUTO_FD int fd = random_tar(context), root = openat(outside, "1/2/root", O_RDONLY | O_DIRECTORY);
        AUTO_TAR struct tar_reader *reader = tar_open(fd, false, &position, err);
        AUTO_BUF struct buf implied = {0};
        accepted += extract_layer(reader, root, &ids, &implied, err) == 0;
        for (size_t i = 0; i < COUNT(watched); i++)
            if (!is_untouched(outside, watched[i], &before[i]))
                return fail(err, ERR_INTERNAL, "round %d changed %s", round, watched[i]);
        static const char *const strays[] = {"a", "b", "1/a", "1/b", "1/2/a", "1/2/b"};
        FOR_EACH(stray, strays)
            if (faccessat(outside, *stray, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
                return fail(err, ERR_INTERNAL, "round %d made %s", round, *stray);
    }
    if (accepted < ROUNDS / 10)
        return fail(err, ERR_INTERNAL, "only %d layers were accepted", accepted);
    return remove_tree(AT_FDCWD, context, err);
}

static void random_layers_change_nothing_outside(void **state)
{
    char folder[] = "/tmp/hutch-layer-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const struct ids ids = ids_for_host();
    struct error err;
    if (ids_run(&ids, extract_random_layers, folder, &err) < 0)
        fail_msg("%s", err.message);
}

static void the_plainest_platform_of_this_machine_is_chosen(void **state)
{
    const char *const platforms[][3] = {{"windows", oci_architecture()},
                                        {"linux", "mips"},
                                        {"linux", oci_architecture(), "v3"},
                                        {"linux", oci_architecture()}};
    AUTO_JSON json_t *list = json_array();
    AUTO_RECORD struct oci_descriptor chosen = {0};
    struct error err;
    for (size_t i = 0; i < COUNT(platforms); i++) {
        json_array_append_new(list, json_pack("{s:i, s:{s:s, s:s, s:s*}}", "size", (int)i, "platform", "os",
                                              platforms[i][0], "architecture", platforms[i][1], "variant",
                                              platforms[i][2]));
        assert_int_equal(index_choose(list, &chosen, &err), i < 2 ? -1 : 0);
        assert_int_equal(chosen.size, i < 2 ? -1 : (int64_t)i);
    }
    assert_non_null(strstr(err.message, "linux/mips"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_cleaned),
        cmocka_unit_test(random_layers_change_nothing_outside),
        cmocka_unit_test(the_plainest_platform_of_this_machine_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
