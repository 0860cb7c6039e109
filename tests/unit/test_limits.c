/* The values of limits, finding cgroups, and what is written to a stand-in for a v2 tree. */
#include "inside/isolation/cgroup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/options/options.h"
#include "seeded.h"

#include <fcntl.h>
#include <unistd.h>

static void values_are_read_as_people_type_them(void **state)
{
    static const struct {
        int (*parse)(const char *text, json_t **number, struct error *err);
        const char *text;
        double number; /* 0 if it is refused */
    } cases[] = {
        {limit_parse_memory, "2G", 0x1p31},
        {limit_parse_memory, "2 gib", 0x1p31},
        {limit_parse_memory, "2048mb", 0x1p31},
        {limit_parse_memory, "0.5Gi", 0x1p29},
        {limit_parse_memory, "33554432", 0x1p25},
        {limit_parse_memory, "512"},
        {limit_parse_memory, "-1G"},
        {limit_parse_memory, "1e9"},
        {limit_parse_memory, "2Gx"},
        {limit_parse_memory, "G"},
        {limit_parse_memory, ""},
        {limit_parse_memory, "1.2.3G"},
        {limit_parse_memory, "99999999999T"},
        {limit_parse_cpus, ".5", 0.5},
        {limit_parse_cpus, "2", 2},
        {limit_parse_cpus, "0"},
        {limit_parse_cpus, "nan"},
        {limit_parse_cpus, "0x2"},
        {limit_parse_cpus, "500m"},
        {limit_parse_pids, "100", 100},
        {limit_parse_pids, "0"},
        {limit_parse_pids, "1.5"},
    };
    FOR_EACH(each, cases) {
        struct error err;
        AUTO_JSON json_t *number = NULL;
        assert_int_equal(each->parse(each->text, &number, &err), each->number ? 0 : -1);
        assert_true(json_number_value(number) == each->number);
    }
}

static void own_groups_are_found_in_any_layout(void **state)
{
    static const char mounts[] = "1 0 0:1 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                                 "2 0 0:2 / /cg/cpu,cpuacct rw shared:4 - cgroup cgroup rw,cpu,cpuacct\n"
                                 "3 0 0:3 /box/1 /cg/memory rw - cgroup cgroup rw,memory\n"
                                 "4 0 0:4 / /cg/v\\0402 rw - cgroup2 cgroup2 rw,nsdelegate\n";
    static const struct {
        const char *membership, *controller, *folder;
    } cases[] = {
        {"3:cpuset:/a\n2:cpu,cpuacct:/b:c\n0::/\n", "cpu", "/cg/cpu,cpuacct/b:c"},
        {"4:memory:/box/1\n", "memory", "/cg/memory"},
        {"4:memory:/box/1/a\n", "memory", "/cg/memory/a"},
        {"4:memory:/box/12\n", "memory", "none"},
        {"1:name=systemd:/a\n0::/\n", "", "/cg/v 2"},
        {"0::/../outside\n", "", "none"},
        {"0::/a\n", "memory", "none"},
        {"5:pids:/\n", "pids", "none"},
    };
    FOR_EACH(each, cases) {
        AUTO_FREE char *folder = cgroup_own_folder(each->membership, mounts, each->controller);
        assert_string_equal(folder ?: "none", each->folder);
    }
}

/* The files that the kernel would make, with what each must hold afterwards. */
static const struct {
    const char *path, *content;
} v2_files[] = {
    {"cgroup.procs", ""},
    {"guest/cgroup.procs", "0"},
    {"cgroup.subtree_control", "+pids"}, /* the last of three */
    {"new/memory.max", "67108864"},
    {"new/memory.swap.max", "0"},
    {"new/memory.current", ""},
    {"new/memory.events", ""},
    {"new/cpu.max", "29000 100000"},
    {"new/cgroup.subtree_control", "+pids"},
    {"new/cgroup.freeze", ""},
    {"new/cgroup.events", ""},
    {"new/pids.max", "276"},
    {"new/helpers/cgroup.procs", ""},
    {"new/programs/cgroup.procs", ""},
    {"new/programs/pids.max", "10"},
    {"new/programs/pids.current", ""},
};

static void a_delegated_v2_scope_gets_every_limit(void **state)
{
    static const char *const folders[] = {"guest", "new/helpers", "new/programs"};
    struct error err;
    char root[] = "/tmp/hutch-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    AUTO_FD int dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    FOR_EACH(folder, folders)
        assert_int_equal(make_folders(dir, *folder, 0700, &err), 0);
    FOR_EACH(file, v2_files)
        assert_int_equal(close(openat(dir, file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)), 0);
    AUTO_FREE char *mounts = xasprintf("1 0 0:1 /a.scope %s rw - cgroup2 cgroup2 rw\n", root);
    const struct limits_config limits = {.memory = 64 << 20, .cpus = 0.29, .pids = 10};
    AUTO_JSON json_t *helpers = json_array();
    struct cgroup_fds fds = {.helpers = helpers};
    struct cgroup_plan plan = {&limits, "0::/a.scope\n", mounts, "new", false, dir};

    assert_int_equal(cgroups_create(&plan, &fds, &err), -1);
    assert_non_null(strstr(err.message, "does not pass the memory controller on"));

    plan.delegated = true;
    assert_int_equal(file_replace(dir, "cgroup.controllers", "cpuset memory pids\n", 19, false, &err), 0);
    assert_int_equal(cgroups_create(&plan, &fds, &err), -1);
    assert_string_equal(err.message,
                        "--cpus cannot be enforced: systemd does not delegate the cpu controller");

    assert_int_equal(file_replace(dir, "cgroup.controllers", "cpu memory pids\n", 16, false, &err), 0);
    json_array_clear(helpers);
    assert_int_equal(cgroups_create(&plan, &fds, &err), 0);
    assert_int_equal(json_array_size(helpers), 1);
    assert_true(fds.freeze > 0);
    FOR_EACH(file, v2_files) {
        AUTO_BUF struct buf text = {0};
        assert_int_equal(file_read(dir, file->path, 64, &text, &err), 0);
        /* Unlike the kernel's, a plain file keeps the end of a longer value that was written before. */
        if (streq(file->path, "cgroup.subtree_control"))
            buf_truncate(&text, strlen(file->content));
        assert_string_equal(buf_text(&text), file->content);
    }
    assert_int_equal(remove_tree(AT_FDCWD, root, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_people_type_them),
        cmocka_unit_test(own_groups_are_found_in_any_layout),
        cmocka_unit_test(a_delegated_v2_scope_gets_every_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
