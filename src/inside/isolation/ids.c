/* Writing the id maps of user namespaces. */
#include "inside/isolation/ids.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t fork_into(unsigned long flags)
{
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
}

int write_setting(const char *path, const char *value, struct error *err)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return fail_errno(err, "cannot write %s to %s", value, path);
    return 0;
}

bool ids_use_range(void)
{
    /* Only the initial namespace, or a full copy of it, maps every id. */
    AUTO_BUF struct buf map = {0};
    return geteuid() == 0 && file_read(AT_FDCWD, "/proc/self/uid_map", 65536, &map, IGNORE_ERROR) == 0 &&
           strstr(buf_text(&map), " 4294967295\n");
}

struct ids ids_for_host(void)
{
    return (struct ids){ids_use_range() ? IDS_RANGE : IDS_SINGLE};
}

struct ids ids_for_images(struct error *why_single)
{
    struct ids ids = ids_for_host();
    if (ids.kind == IDS_SINGLE)
        subordinate_find(&ids, why_single);
    return ids;
}

char *ids_name(const struct ids *ids)
{
    if (ids->kind == IDS_SUBORDINATE)
        return xasprintf("subordinate-%u-%u", ids->first_uid, ids->first_gid);
    return xstrdup(ids->kind == IDS_RANGE ? "range" : "single");
}

int ids_parse(const char *name, struct ids *ids, struct error *err)
{
    struct ids parsed = {streq(name, "range") ? IDS_RANGE : IDS_SINGLE};
    const char *numbers = after_prefix(name, "subordinate-");
    if (numbers) {
        char *rest;
        parsed.kind = IDS_SUBORDINATE;
        parsed.first_uid = (uid_t)strtoul(numbers, &rest, 10);
        parsed.first_gid = (gid_t)strtoul(rest + (*rest == '-'), NULL, 10);
    }
    AUTO_FREE char *again = ids_name(&parsed);
    if (!streq(again, name) || (parsed.kind == IDS_RANGE) != ids_use_range()) {
        fail(err, ERR_UNAVAILABLE, "the image was unpacked for other user ids (%s) than yours", name);
        return error_hint(err, "pull, import or build it again");
    }
    *ids = parsed;
    return 0;
}

unsigned ids_to_disk(const struct ids *ids, int64_t inside)
{
    unsigned id = inside >= 0 && inside < RANGE_SIZE ? (unsigned)inside : NOBODY_ID;
    return ids->kind == IDS_SINGLE ? AGENT_ID : ids->kind == IDS_RANGE ? RANGE_BASE + id : id;
}

unsigned ids_from_disk(const struct ids *ids, unsigned owner)
{
    unsigned id = ids->kind == IDS_RANGE ? owner - RANGE_BASE : owner;
    return id < RANGE_SIZE ? id : NOBODY_ID;
}

static int write_map(const char *process, const char *file, unsigned inside, unsigned outside, unsigned count,
                     struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", process, file);
    AUTO_FREE char *line = xasprintf("%u %u %u", inside, outside, count);
    return write_setting(path, line, err);
}

static int map_one(const char *process, unsigned inside, uid_t outer_uid, gid_t outer_gid, struct error *err)
{
    AUTO_FREE char *groups = xasprintf("%s/setgroups", process);
    if (write_setting(groups, "deny", err) < 0 ||
        write_map(process, "uid_map", inside, outer_uid, 1, err) < 0)
        return -1;
    return write_map(process, "gid_map", inside, outer_gid, 1, err);
}

int ids_map_self(unsigned inside, uid_t outer_uid, gid_t outer_gid, struct error *err)
{
    return map_one("/proc/self", inside, outer_uid, outer_gid, err);
}

int ids_map(pid_t child, const struct ids *ids, struct error *err)
{
    AUTO_FREE char *process = xasprintf("/proc/%d", (int)child);
    if (ids->kind == IDS_SUBORDINATE)
        return subordinate_map(child, ids, err);
    if (ids->kind == IDS_SINGLE)
        return map_one(process, AGENT_ID, geteuid(), getegid(), err);
    if (write_map(process, "uid_map", 0, RANGE_BASE, RANGE_SIZE, err) < 0)
        return -1;
    return write_map(process, "gid_map", 0, RANGE_BASE, RANGE_SIZE, err);
}

static int open_owner_namespace(pid_t child, uid_t uid, gid_t gid, struct error *err)
{
    AUTO_FREE char *process = xasprintf("/proc/%d", (int)child);
    if (write_map(process, "uid_map", uid, RANGE_BASE + AGENT_ID, 1, err) < 0 ||
        write_map(process, "gid_map", gid, RANGE_BASE + AGENT_ID, 1, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/ns/user", process);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot open %s", path) : fd;
}

int ids_owner_namespace(uid_t uid, gid_t gid, struct error *err)
{
    /* A namespace is born with a process in it. This one lives until the pipe closes. */
    AUTO_FD_PAIR int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    pid_t child = fork_into(CLONE_NEWUSER);
    if (child < 0)
        return fail_errno(err, "cannot create a user namespace");
    if (child == 0) {
        char byte;
        close_fd(&ends[1]);
        _exit(read(ends[0], &byte, 1) != 0);
    }
    int fd = open_owner_namespace(child, uid, gid, err);
    close_fd(&ends[1]);
    waitpid(child, NULL, 0);
    return fd;
}
