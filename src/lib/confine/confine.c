#include "lib/confine/confine.h"

#include "lib/base/capabilities.h"
#include "lib/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

/* Those of Landlock's first version. The seccomp filters refuse what only later ones cover. */
#define ALL_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)

/* What is not there needs no rule. A file takes none of the rights of a folder. */
static void allow(int ruleset, const char *path, uint64_t rights)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
    if (fd < 0 || syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0)
        return;
    rule.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE;
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_sanitizer(int ruleset)
{
#ifdef __SANITIZE_ADDRESS__
    AUTO_FREE char *report = xstrdup(__sanitizer_get_report_path() ?: "");
    if (*report == '/')
        allow(ruleset, dirname(report), ALL_RIGHTS);
    allow(ruleset, "/proc", READING);
    allow(ruleset, "/usr/lib", READING);
#endif
}

static int restrict_files(const char *const *readable, struct error *err)
{
    const struct landlock_ruleset_attr handled = {.handled_access_fs = ALL_RIGHTS};
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0)
        return fail_errno(err, "it can read all your files, as Landlock is not available");
    for (; readable && *readable; readable++)
        allow(ruleset, *readable, READING);
    allow_sanitizer(ruleset);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "it can read all your files, as Landlock refused its rules");
    return 0;
}

/* Root keeps one, as Hutch's install or its state may lie in another user's home. */
static int drop_capabilities(struct error *err)
{
    uint64_t held = capabilities_held(), kept = held & CAPABILITY(CAP_DAC_READ_SEARCH);
    if (held & CAPABILITY(CAP_SETPCAP))
        capabilities_bound(kept, err);
    return capabilities_set(kept, 0, err);
}

static void note(int result, const struct error *err)
{
    if (result < 0)
        log_line("%s is less confined than it could be: %s", program_invocation_short_name, err->message);
}

void confine(enum filter filter, const char *const *readable)
{
    struct error err;
    prctl(PR_SET_DUMPABLE, 0UL);
    prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL); /* without it, the first and the last stage fail */
    note(restrict_files(readable, &err), &err);
    note(drop_capabilities(&err), &err);
    note(filter_load(filter, &err), &err);
}

int confine_check(struct error *err)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0)
        return 0;
    fail_errno(err, "a keeper that was taken over could read your files, as Landlock is not available");
    return error_hint(err, "it takes Linux 5.13, with landlock in the kernel's lsm= list");
}
