/*
 * Usage: generate OUTPUT WORKLOAD PROGRAM.txt...
 *
 * Compiles the seccomp filters for this architecture into the rows of filter.c's table. It runs at build
 * time, so that a sandbox neither links libseccomp nor waits for it.
 */
#include "lib/base/mem.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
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

enum {
    CALLS_END = 1024
};

struct calls {
    bool allowed[CALLS_END + 1]; /* the last stands for all higher numbers */
};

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

/* Negative if only other architectures have the call. */
static int call_number(const char *call)
{
    int number = seccomp_syscall_resolve_name(call);
    FOR_EACH(recent, recent_calls)
        if (strcmp(recent->name, call) == 0)
            number = recent->number;
    if (number == __NR_SCMP_ERROR || number >= CALLS_END)
        errx(1, "unknown system call %s", call);
    return number;
}

static void add_rule(scmp_filter_ctx filter, uint32_t action, const char *call, unsigned count,
                     const struct scmp_arg_cmp *conditions)
{
    int number = call_number(call);
    if (number < 0)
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

static scmp_filter_ctx new_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
        errx(1, "cannot start a filter");
    return filter;
}

static void allow(struct calls *calls, const char *call)
{
    int number = call_number(call);
    if (number >= 0)
        calls->allowed[number] = true;
}

static void read_calls(const char *path, struct calls *calls)
{
    FILE *list = fopen(path, "re");
    if (!list)
        err(1, "%s", path);
    for (char line[256]; fgets(line, sizeof(line), list);)
        for (char *name = strtok(line, " \r\n"); name && *name != '#'; name = strtok(NULL, " \r\n"))
            allow(calls, name);
    fclose(list);
}

/* Uses of allowed calls that are refused all the same. */
static scmp_filter_ctx exceptions(void)
{
    static const char *const socket_calls[] = {"socket", "socketpair"};
    scmp_filter_ctx filter = new_filter();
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
    scmp_filter_ctx filter = new_filter();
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

    scmp_filter_ctx filter = new_filter();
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
    scmp_filter_ctx filter = new_filter();
    FOR_EACH(call, calls)
        answer(filter, 0, *call);
    return filter;
}

/* Ways to files, sockets and processes that Landlock leaves open, or closes only in later versions. */
static scmp_filter_ctx host_exceptions(bool may_ask_daemons)
{
    static const unsigned commands[] = {F_SETOWN, F_SETOWN_EX, F_SETSIG,    F_SETLEASE,  F_NOTIFY,
                                        F_SETLK,  F_SETLKW,    F_OFD_SETLK, F_OFD_SETLKW};
    scmp_filter_ctx filter = new_filter();
    FOR_EACH(command, commands)
        answer_if(filter, EPERM, "fcntl", INT_IS(1, *command));
    /* FIONREAD and FIONBIO, and the few for terminals between them. */
    answer_if(filter, ENOTTY, "ioctl", SCMP_A1(SCMP_CMP_LT, FIONREAD));
    answer_if(filter, ENOTTY, "ioctl", SCMP_A1(SCMP_CMP_GT, FIONBIO));
    answer_if(filter, EPERM, "prlimit64", SCMP_A0(SCMP_CMP_NE, 0));
    answer_if(filter, EAFNOSUPPORT, "socket", SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (unsigned family = may_ask_daemons ? AF_INET : AF_UNIX; family < AF_NETLINK; family++)
        if (family != AF_INET && family != AF_INET6)
            answer_if(filter, EAFNOSUPPORT, "socket", SCMP_A0(SCMP_CMP_EQ, family));
    /* One of a pair for datagrams can send to any path. SOCK_RAW, which differs by a bit, makes those too. */
    answer_if(filter, EPERM, "socketpair", SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    answer_if(filter, EPERM, "socketpair", HAS_BITS(1, SOCK_DGRAM));
#ifndef __SANITIZE_ADDRESS__
    static const unsigned changing[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    FOR_EACH(flag, changing) {
        answer_if(filter, EACCES, "open", HAS_BITS(1, *flag));
        answer_if(filter, EACCES, "openat", HAS_BITS(2, *flag));
    }
#endif
    return filter;
}

static void compile(struct program *program, scmp_filter_ctx filter)
{
    int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd < 0 || seccomp_export_bpf(filter, fd) < 0)
        errx(1, "cannot compile a filter");
    ssize_t size = pread(fd, program->code, sizeof(program->code), 0);
    if (size <= 0 || (size_t)size == sizeof(program->code))
        errx(1, "a filter is empty or too long");
    program->length = (size_t)size / sizeof(struct sock_filter);
    close(fd);
    seccomp_release(filter);
}

static void emit(struct program *program, struct sock_filter step)
{
    if (program->length == COUNT(program->code))
        errx(1, "a filter is too long");
    program->code[program->length++] = step;
}

/* A binary search among `count` runs of numbers, which begin at `starts`. */
static void emit_search(struct program *program, const struct calls *calls, const unsigned *starts,
                        size_t count)
{
    if (count == 1) {
        emit(program,
             (struct sock_filter)BPF_STMT(BPF_RET | BPF_K,
                                          calls->allowed[*starts] ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(ENOSYS)));
        return;
    }
    size_t lower = count / 2, lower_length = 2 * lower - 1;
    if (lower_length > UINT8_MAX)
        errx(1, "an allow-list has too many gaps");
    emit(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, starts[lower], lower_length, 0));
    emit_search(program, calls, starts, lower);
    emit_search(program, calls, starts + lower, count - lower);
}

/*
 * What the program so far would allow must also be among `calls`. libseccomp would compare each number, and
 * the kernel compiles the filter at every start, so this compares only where the answer changes.
 */
static void append_allow_list(struct program *program, const struct calls *calls)
{
    for (size_t i = 0; i < program->length; i++)
        if (program->code[i].code == (BPF_RET | BPF_K) && program->code[i].k == SCMP_ACT_ALLOW)
            program->code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, program->length - i - 1);
    unsigned starts[COUNT(calls->allowed)];
    size_t count = 0;
    for (unsigned number = 0; number < COUNT(calls->allowed); number++)
        if (number == 0 || calls->allowed[number] != calls->allowed[number - 1])
            starts[count++] = number;
    emit(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    emit_search(program, calls, starts, count);
}

/* `rules` also shuts out other architectures. Without `calls`, all else is allowed. */
static void print_row(const char *name, scmp_filter_ctx rules, const struct calls *calls)
{
    struct program program;
    compile(&program, rules);
    if (calls)
        append_allow_list(&program, calls);
    printf("[%s] = {%zu, (struct sock_filter[]){\n", name, program.length);
    for (const struct sock_filter *step = program.code; step < program.code + program.length; step++)
        printf("    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
    printf("}},\n");
}

static void print_program_row(const char *path)
{
    struct calls calls = {0};
    read_calls(path, &calls);
#ifdef __SANITIZE_ADDRESS__
    /* It writes reports, and its search for leaks lists the threads and halts them. */
    static const char *const needed[] = {
        "clone",       "getdents",    "getdents64", "getpid",     "getppid",
        "gettid",      "mkdir",       "open",       "openat",     "prctl",
        "prlimit64",   "ptrace",      "readlink",   "readlinkat", "sched_getaffinity",
        "sched_yield", "sigaltstack", "wait4"};
    FOR_EACH(call, needed)
        allow(&calls, *call);
#endif
    char name[64] = "FILTER_";
    for (size_t i = 0, at = strlen(name); basename(path)[i] != '.' && at < sizeof(name) - 1; i++)
        name[at++] = (char)toupper(basename(path)[i]);
    print_row(name, host_exceptions(strcmp(name, "FILTER_RESOLVER") == 0), &calls);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: generate OUTPUT WORKLOAD PROGRAM.txt...");
    if (!freopen(argv[1], "w", stdout))
        err(1, "%s", argv[1]);
    /* Otherwise libseccomp asks the kernel that builds, or an emulator, whether it can kill a process. */
    if (seccomp_api_set(3) < 0)
        errx(1, "libseccomp is older than 2.4");
    struct calls workload = {0};
    read_calls(argv[2], &workload);
    print_row("FILTER_BASE", exceptions(), &workload);
    print_row("FILTER_NO_NESTING", no_nesting(), NULL);
    print_row("FILTER_NO_SETID", no_setid(), NULL);
    print_row("FILTER_FAKE_IDS", fake_ids(), NULL);
    for (int i = 3; i < argc; i++)
        print_program_row(argv[i]);
    if (fclose(stdout) != 0)
        err(1, "%s", argv[1]);
    return 0;
}
