/*
 * Usage: generate ALLOWED KEEPER OUTPUT
 *
 * Compiles the seccomp filters for this architecture into the rows of filter.c's table. It runs at build
 * time, so that a sandbox neither links libseccomp nor waits for it.
 */
#include "base/mem.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel ignores the upper half of an int argument, so a rule must too. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define HAS_BITS(index, bits) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, bits, bits)

struct program {
    struct sock_filter code[BPF_MAXINSNS];
    size_t length;
};

/* Calls that libseccomp 2.5.4 may not know. Their numbers are the same on x86_64 and arm64. */
static const struct {
    const char *name;
    int number;
} recent_calls[] = {
    {"fchmodat2", 452},     {"map_shadow_stack", 453}, {"futex_wake", 454},
    {"futex_wait", 455},    {"futex_requeue", 456},    {"mseal", 462},
    {"setxattrat", 463},    {"getxattrat", 464},       {"listxattrat", 465},
    {"removexattrat", 466},
};

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *call, unsigned count,
                     const struct scmp_arg_cmp *conditions)
{
    int number = seccomp_syscall_resolve_name(call);
    FOR_EACH(recent, recent_calls)
        if (strcmp(recent->name, call) == 0)
            number = recent->number;
    if (number == __NR_SCMP_ERROR)
        errx(1, "unknown system call %s", call);
    if (number < 0) /* only other architectures have it */
        return;
    int result = seccomp_rule_add_array(filter, action, number, count, conditions);
    if (result < 0)
        errx(1, "cannot add a rule for %s: %s", call, strerror(-result));
}

static void answer(scmp_filter_ctx filter, int errnum, const char *call)
{
    add_rule(filter, SCMP_ACT_ERRNO(errnum), call, 0, NULL);
}

static void answer_if(scmp_filter_ctx filter, int errnum, const char *call, struct scmp_arg_cmp condition)
{
    add_rule(filter, SCMP_ACT_ERRNO(errnum), call, 1, &condition);
}

static scmp_filter_ctx new_filter(uint32_t otherwise)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
        errx(1, "cannot start a filter");
    return filter;
}

static scmp_filter_ctx allow_list(const char *path)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));
    /* A binary tree: the kernel runs the filter for every call number when it is loaded. */
    if (seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0)
        errx(1, "libseccomp is older than 2.5");
    FILE *list = fopen(path, "re");
    if (!list)
        err(1, "%s", path);
    for (char line[256]; fgets(line, sizeof(line), list);)
        for (char *name = strtok(line, " \r\n"); name && *name != '#'; name = strtok(NULL, " \r\n"))
            add_rule(filter, SCMP_ACT_ALLOW, name, 0, NULL);
    fclose(list);
    return filter;
}

/* Uses of allowed calls that are refused all the same. */
static scmp_filter_ctx exceptions(void)
{
    static const char *const socket_calls[] = {"socket", "socketpair"};
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    answer_if(filter, EPERM, "ioctl", INT_IS(1, TIOCSTI));
    answer_if(filter, EPERM, "ioctl", INT_IS(1, TIOCLINUX));
    FOR_EACH(call, socket_calls) {
        answer_if(filter, EAFNOSUPPORT, *call, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
        for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
            if (family != AF_INET6)
                answer_if(filter, EAFNOSUPPORT, *call, SCMP_A0(SCMP_CMP_EQ, family));
    }
    return filter;
}

static scmp_filter_ctx no_nesting(void)
{
    static const char *const calls[] = {"fsconfig",   "fsmount",       "fsopen",     "fspick",
                                        "mount",      "mount_setattr", "move_mount", "open_tree",
                                        "pivot_root", "setns",         "umount2"};
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    answer_if(filter, EPERM, "clone", HAS_BITS(0, CLONE_NEWUSER));
    answer_if(filter, EPERM, "unshare", HAS_BITS(0, CLONE_NEWUSER));
    FOR_EACH(call, calls)
        answer(filter, EPERM, *call);
    return filter;
}

static scmp_filter_ctx no_setid(void)
{
    static const struct {
        const char *name;
        unsigned mode;  /* which argument that is */
        unsigned flags; /* the same, or 0 if the mode always counts */
    } calls[] = {{"chmod", 1}, {"fchmod", 1},  {"fchmodat", 2}, {"fchmodat2", 2}, {"creat", 1},
                 {"mknod", 1}, {"mknodat", 2}, {"open", 2, 1},  {"openat", 3, 2}};
    static const unsigned bits[] = {S_ISUID, S_ISGID};
    static const unsigned creating[] = {O_CREAT, O_TMPFILE & ~O_DIRECTORY};
    static const char *const attribute_calls[] = {"setxattr", "lsetxattr", "fsetxattr", "setxattrat"};

    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    FOR_EACH(call, calls) {
        FOR_EACH(bit, bits) {
            FOR_EACH(flag, creating) {
                struct scmp_arg_cmp both[] = {HAS_BITS(call->mode, *bit), HAS_BITS(call->flags, *flag)};
                add_rule(filter, SCMP_ACT_ERRNO(EPERM), call->name, call->flags ? 2 : 1, both);
            }
        }
    }
    /* A filter can read neither an attribute's name nor openat2's mode. */
    FOR_EACH(call, attribute_calls)
        answer(filter, EOPNOTSUPP, *call);
    answer(filter, ENOSYS, "openat2");
    return filter;
}

static scmp_filter_ctx fake_ids(void)
{
    static const char *const calls[] = {"chown",     "fchown",    "fchownat", "lchown",
                                        "setgid",    "setgroups", "setregid", "setresgid",
                                        "setresuid", "setreuid",  "setuid"};
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    FOR_EACH(call, calls)
        answer(filter, 0, *call);
    return filter;
}

static scmp_filter_ctx keeper_exceptions(void)
{
    scmp_filter_ctx filter = exceptions();
    answer_if(filter, EPERM, "clone", HAS_BITS(0, CLONE_NEWUSER));
    return filter;
}

static scmp_filter_ctx keeper_allow_list(const char *path)
{
    scmp_filter_ctx filter = allow_list(path);
#ifdef __SANITIZE_ADDRESS__
    /* The search for leaks lists the threads, and halts them. */
    add_rule(filter, SCMP_ACT_ALLOW, "getdents", 0, NULL);
    add_rule(filter, SCMP_ACT_ALLOW, "ptrace", 0, NULL);
#endif
    return filter;
}

/* Compiles and releases the filter. What the program so far would allow goes on to the new part. */
static void append(struct program *program, scmp_filter_ctx filter)
{
    for (size_t i = 0; i < program->length; i++)
        if (program->code[i].code == (BPF_RET | BPF_K) && program->code[i].k == SCMP_ACT_ALLOW)
            program->code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, program->length - i - 1);

    int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd < 0 || seccomp_export_bpf(filter, fd) < 0)
        errx(1, "cannot compile a filter");
    size_t room = (COUNT(program->code) - program->length) * sizeof(struct sock_filter);
    ssize_t size = pread(fd, program->code + program->length, room, 0);
    if (size <= 0 || (size_t)size == room)
        errx(1, "a filter is empty or too long");
    program->length += (size_t)size / sizeof(struct sock_filter);
    close(fd);
    seccomp_release(filter);
}

static void print_row(const char *name, scmp_filter_ctx first, scmp_filter_ctx second)
{
    struct program program = {0};
    append(&program, first);
    if (second)
        append(&program, second);
    printf("[%s] = {%zu, (struct sock_filter[]){\n", name, program.length);
    for (const struct sock_filter *step = program.code; step < program.code + program.length; step++)
        printf("    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
    printf("}},\n");
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: generate ALLOWED KEEPER OUTPUT");
    if (!freopen(argv[3], "w", stdout))
        err(1, "%s", argv[3]);
    /* Otherwise libseccomp asks the kernel that builds, or an emulator, whether it can kill a process. */
    if (seccomp_api_set(3) < 0)
        errx(1, "libseccomp is older than 2.4");
    print_row("FILTER_BASE", exceptions(), allow_list(argv[1]));
    print_row("FILTER_NO_NESTING", no_nesting(), NULL);
    print_row("FILTER_NO_SETID", no_setid(), NULL);
    print_row("FILTER_FAKE_IDS", fake_ids(), NULL);
    print_row("FILTER_KEEPER", keeper_exceptions(), keeper_allow_list(argv[2]));
    if (fclose(stdout) != 0)
        err(1, "%s", argv[3]);
    return 0;
}
