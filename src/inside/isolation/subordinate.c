/* An ordinary user's subordinate ids. */
#include "inside/isolation/accounts.h"
#include "inside/isolation/ids.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TABLE_MAX = 64 << 20,
    COMPLAINT_MAX = 4096
};

static const char *const mappers[] = {"/usr/bin/newuidmap", "/usr/bin/newgidmap"};

/* A line is OWNER:FIRST:COUNT, where the owner is a user's name or id in both tables. */
static bool find_range(const char *path, const char *name, unsigned *first)
{
    AUTO_BUF struct buf table = {0};
    AUTO_FREE char *number = xasprintf("%u", geteuid());
    if (file_read(AT_FDCWD, path, TABLE_MAX, &table, IGNORE_ERROR) < 0)
        return false;
    char *rest = table.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *owner = strsep(&line, ":"), *from = strsep(&line, ":");
        int64_t start, count;
        if (line && (streq(owner, name) || streq(owner, number)) &&
            parse_integer(from, 1, UINT32_MAX - RANGE_SIZE, &start, IGNORE_ERROR) == 0 &&
            parse_integer(line, RANGE_SIZE - 1, UINT32_MAX, &count, IGNORE_ERROR) == 0) {
            *first = (unsigned)start;
            return true;
        }
    }
    return false;
}

int subordinate_find(struct ids *ids, struct error *err)
{
    const struct passwd *account = accounts_find(geteuid());
    const char *name = account ? account->pw_name : getenv("USER") ?: "";
    struct ids found = {IDS_SUBORDINATE};
    if (!find_range("/etc/subuid", name, &found.first_uid) ||
        !find_range("/etc/subgid", name, &found.first_gid)) {
        fail(err, ERR_UNAVAILABLE, "/etc/subuid and /etc/subgid do not give you %d subordinate ids",
             RANGE_SIZE);
        return error_hint(err, "choose a range that those files do not have yet, as in: sudo usermod "
                               "--add-subuids 200000-265535 --add-subgids 200000-265535 \"$USER\"");
    }
    FOR_EACH(mapper, mappers) {
        if (access(*mapper, X_OK) < 0) {
            fail(err, ERR_UNAVAILABLE, "%s is not installed", *mapper);
            return error_hint(err, "sudo apt-get install uidmap");
        }
    }
    if (prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) == 1)
        return fail(err, ERR_UNAVAILABLE, "%s cannot work under no_new_privs", *mappers);
    *ids = found;
    return 0;
}

/* Agent is the caller, so that a mounted folder's files are its own. The range goes around it. */
static pid_t start_mapper(const char *program, pid_t child, unsigned own, unsigned first, int complaints_fd)
{
    const unsigned numbers[] = {
        (unsigned)child,          0, first, AGENT_ID, AGENT_ID, own, 1, AGENT_ID + 1, first + AGENT_ID,
        RANGE_SIZE - AGENT_ID - 1};
    char words[COUNT(numbers)][sizeof("4294967295")];
    const char *argv[COUNT(numbers) + 2] = {program};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        snprintf(words[i], sizeof(words[i]), "%u", numbers[i]);
        argv[i + 1] = words[i];
    }
    struct error err;
    pid_t pid = process_start(&(struct process){argv}, (int[]){-1, -1, complaints_fd}, &err);
    if (pid < 0)
        dprintf(complaints_fd, "%s\n", err.message);
    return pid;
}

int subordinate_map(pid_t child, const struct ids *ids, struct error *err)
{
    AUTO_FD_PAIR int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    const pid_t both[] = {start_mapper(mappers[0], child, geteuid(), ids->first_uid, ends[1]),
                          start_mapper(mappers[1], child, getegid(), ids->first_gid, ends[1])};
    close_fd(&ends[1]);
    AUTO_BUF struct buf complaints = {0};
    read_all(ends[0], "newuidmap's output", COMPLAINT_MAX, &complaints, err);
    close_fd(&ends[0]);
    bool mapped = true;
    FOR_EACH(pid, both) {
        int status = -1;
        mapped &= *pid > 0 && TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0)) > 0 && status == 0;
    }
    if (mapped)
        return 0;
    fail(err, ERR_UNAVAILABLE, "cannot map the subordinate ids from %u on (%.*s)", ids->first_uid,
         (int)strcspn(buf_text(&complaints), "\n"), buf_text(&complaints));
    return error_hint(err, "images keep the ids that they were unpacked with: put that range back in "
                           "/etc/subuid and /etc/subgid, or pull, import or build the image again");
}
