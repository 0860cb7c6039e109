#include "confined/keeper/core/privileges.h"

#include "host/sandbox/store.h"
#include "lib/confine/filter.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define BIT(number) (UINT64_C(1) << (number))

/* Landlock's rights to change files. Debian 12's headers lack the last. */
#define FS_REFER BIT(13)    /* from version 2 */
#define FS_TRUNCATE BIT(14) /* from version 3 */
#define FS_ORDINARY                                                                                   \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG)
#define FS_SPECIAL                                                                                 \
    (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SOCK | \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM)

void privileges_hide_memory(void)
{
    prctl(PR_SET_DUMPABLE, 0UL);
}

static int forbid_new_privileges(const struct site *site, struct error *err)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0 ? fail_errno(err, "cannot set no_new_privs")
                                                              : 0;
}

/* The folder of all sandboxes' artifacts, as the user may delete one's own while it runs. To be freed. */
static char *artifacts_root(const struct site *site)
{
    return xasprintf("%s/artifacts", site->state_root);
}

static int allow_fd(int ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static int allow_path(int ruleset, const char *path, uint64_t rights)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 ? -1 : allow_fd(ruleset, fd, rights);
}

static void allow_sanitizer_reports(int ruleset, uint64_t rights)
{
#ifdef __SANITIZE_ADDRESS__
    AUTO_FREE char *report = xstrdup(__sanitizer_get_report_path() ?: "");
    if (*report == '/')
        allow_path(ruleset, dirname(report), rights);
#endif
}

static int confine_writes(const struct site *site, struct error *err)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0)
        return fail_errno(err, "Landlock is not available");
    uint64_t rights = FS_ORDINARY | (version >= 2 ? FS_REFER : 0) | (version >= 3 ? FS_TRUNCATE : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = rights | FS_SPECIAL};
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    AUTO_FREE char *artifacts = artifacts_root(site);
    if (make_folders(AT_FDCWD, artifacts, 0700, err) < 0)
        return -1;
    allow_sanitizer_reports(ruleset, rights);
    if (ruleset < 0 || allow_fd(ruleset, site->dir_fd, rights) < 0 ||
        allow_path(ruleset, artifacts, rights) < 0 ||
        allow_path(ruleset, "/dev/null", LANDLOCK_ACCESS_FS_WRITE_FILE) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot apply Landlock's rules");
    return 0;
}

static bool is_another_users(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_uid != geteuid();
}

static uint64_t needed_capabilities(const struct site *site)
{
    /* Hutch's install, its state and a browser may lie in another user's home. */
    uint64_t needed = BIT(CAP_DAC_READ_SEARCH);
    AUTO_FREE char *artifacts = artifacts_root(site);
    AUTO_FREE char *own = store_artifacts_dir(site);
    AUTO_FREE char *downloads = xasprintf("%s/downloads", own);
    if (access(artifacts, F_OK) < 0 || is_another_users(artifacts) || is_another_users(own) ||
        is_another_users(downloads))
        needed |= BIT(CAP_DAC_OVERRIDE);
    /* The command that carries the stream may have become another user. */
    const struct placement *placement = site_placement(site, &(struct error){0});
    return placement->transport ? needed | BIT(CAP_KILL) : needed;
}

static int drop_capabilities(const struct site *site, struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2];
    if (syscall(SYS_capget, &header, halves) < 0)
        return fail_errno(err, "cannot read the capabilities");
    uint32_t held = halves[0].effective; /* the lower half has all that we look for */
    uint64_t kept = held ? held & needed_capabilities(site) : 0;
    /* Shrinking the bounding set takes this right. The loop ends after the last that this kernel knows. */
    for (unsigned long capability = 0; (held & BIT(CAP_SETPCAP)) && capability < 64; capability++)
        if (!(kept & BIT(capability)) && prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) < 0)
            break;
    /* The ambient set goes with the inheritable one. */
    halves[0] = (struct __user_cap_data_struct){.effective = (uint32_t)kept, .permitted = (uint32_t)kept};
    halves[1] = (struct __user_cap_data_struct){0};
    return syscall(SYS_capset, &header, halves) < 0 ? fail_errno(err, "cannot drop capabilities") : 0;
}

static int filter_calls(const struct site *site, struct error *err)
{
    return filter_load(FILTER_KEEPER, err);
}

void privileges_confine_keeper(const struct site *site)
{
    /* Each needs rights that a later one takes away. */
    static int (*const stages[])(const struct site *, struct error *) = {
        forbid_new_privileges, confine_writes, drop_capabilities, filter_calls};
    /* Its bridges run the user's git and AWS programs, which would inherit all of this. */
    if (json_object_get(site->config, "repository"))
        return;
    struct error err;
    FOR_EACH(stage, stages)
        if ((*stage)(site, &err) < 0)
            log_line("the keeper is less confined than it could be: %s", err.message);
}
