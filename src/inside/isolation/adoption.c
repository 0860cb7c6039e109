#include "inside/isolation/adoption.h"

#include "lib/base/capabilities.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Root in a container may lack capabilities, or have no other id mapped. */
bool adoption_can_demote(void)
{
    const uint64_t needed = CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) |
                            CAPABILITY(CAP_KILL) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETUID);
    if (geteuid() != 0 || (capabilities_held() & needed) != needed)
        return false;
    gid_t group = getegid();
    bool mapped = setegid(SERVICE_ID) == 0 && seteuid(SERVICE_ID) == 0;
    if (seteuid(0) < 0 || setegid(group) < 0)
        abort();
    return mapped;
}

int adoption_demote(struct error *err)
{
    if (setgroups(0, NULL) < 0 || setresgid(SERVICE_ID, SERVICE_ID, SERVICE_ID) < 0 ||
        setresuid(SERVICE_ID, SERVICE_ID, SERVICE_ID) < 0)
        return fail_errno(err, "cannot become the user of services");
    return 0;
}

void adoption_clear_runtime(void)
{
    AUTO_FD int lock = open(RUNTIME_LOCK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        remove_tree(AT_FDCWD, INSIDE_RUNTIME, IGNORE_ERROR);
}

int adoption_take_runtime(struct error *err)
{
    adoption_clear_runtime();
    if (mkdir(INSIDE_RUNTIME, 0711) < 0) {
        fail_errno(err, "cannot create " INSIDE_RUNTIME);
        return error_hint(err, err->errnum == EEXIST
                                   ? "stop the sandbox that shares this /tmp, or move the folder aside"
                                   : "a sandbox needs a writable /tmp, such as `--tmpfs /tmp:exec` gives");
    }
    int lock = open(RUNTIME_LOCK, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 ? fail_errno(err, "cannot lock " RUNTIME_LOCK) : 0;
}
