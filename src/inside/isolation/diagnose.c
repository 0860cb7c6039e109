/* Turns the kernel's bare refusals into a cause and the narrowest remedy. Runs while /proc is the host's. */
#include "inside/isolation/diagnose.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool first_word_is(const char *path, const char *word)
{
    AUTO_BUF struct buf text = {0};
    if (file_read(AT_FDCWD, path, 4096, &text, IGNORE_ERROR) < 0)
        return false;
    const char *rest = after_prefix(buf_text(&text), word);
    return rest && strchr(" \n", *rest);
}

static bool setting_is(const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/%s", name);
    return first_word_is(path, value);
}

static bool apparmor_profile_is(const char *name)
{
    return first_word_is("/proc/self/attr/current", name);
}

static void name_cause(struct error *err, const char *cause)
{
    fail(err, ERR_UNAVAILABLE, "%s (%s)", cause, err->message);
}

static int explain_limit(struct error *err)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    FOR_EACH(kind, kinds) {
        AUTO_FREE char *setting = xasprintf("user/max_%s_namespaces", *kind);
        if (!setting_is(setting, "0"))
            continue;
        AUTO_FREE char *cause =
            xasprintf("%s namespaces are switched off: user.max_%s_namespaces is 0", *kind, *kind);
        name_cause(err, cause);
        return error_hint(err, "sudo sysctl user.max_%s_namespaces=15000 (keep it in /etc/sysctl.d)", *kind);
    }
    name_cause(err, "a limit on the number or depth of namespaces is used up");
    return error_hint(err, "stop some sandboxes, or raise the limits that `sysctl user` shows");
}

static int explain_apparmor(struct error *err)
{
    AUTO_FREE char *guest = install_path(GUEST_PROGRAM);
    AUTO_FREE char *setup = install_path("share/hutch/apparmor/setup.sh");
    name_cause(err, "AppArmor lets only programs with a profile use user namespaces, and Hutch has none");
    if (access(setup, F_OK) == 0)
        return error_hint(err, "sudo '%s' install", setup);
    /* At the other end of a remote placement, the guest is all there is. */
    return error_hint(err,
                      "there, run: echo 'abi <abi/4.0>, profile \"%s\" flags=(unconfined) { userns, }' | "
                      "sudo tee /etc/apparmor.d/hutch-visitor | sudo apparmor_parser -r",
                      guest);
}

int diagnose_namespaces(struct error *err)
{
    int errnum = err->errnum;
    if (errnum == ENOSPC)
        return explain_limit(err);
    if (errnum != EPERM && errnum != EACCES && errnum != ENOSYS && errnum != EINVAL)
        return -1;

    bool refused = errnum == EPERM || errnum == EACCES;
    if (refused && setting_is("kernel/unprivileged_userns_clone", "0")) {
        name_cause(err, "user namespaces are switched off: kernel.unprivileged_userns_clone is 0");
        return error_hint(err, "sudo sysctl kernel.unprivileged_userns_clone=1 (keep it in /etc/sysctl.d)");
    }
    /* Ubuntu allows the namespace, but moves its process to this profile, which may use none of its rights.
     */
    if (refused && apparmor_profile_is("unprivileged_userns"))
        return explain_apparmor(err);
    /* A container sees its host's AppArmor setting too, but its filter is what refuses first. */
    if (errnum != EINVAL && prctl(PR_GET_SECCOMP) > 0) {
        name_cause(err, "a seccomp filter, such as Docker's default one, forbids namespaces or mounts here");
        return error_hint(err,
                          "run the container as an ordinary user, with --security-opt seccomp=unconfined "
                          "--security-opt apparmor=unconfined --security-opt systempaths=unconfined; "
                          "inside another Hutch sandbox, start that one with --nested");
    }
    if (refused && apparmor_profile_is("docker-default")) {
        name_cause(err, "Docker's AppArmor profile forbids mounts");
        return error_hint(err, "start the container with --security-opt apparmor=unconfined");
    }
    if (refused && setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
        return explain_apparmor(err);
    if (refused) {
        name_cause(err, "this system does not let Hutch use namespaces");
        return error_hint(err,
                          "run it outside any chroot, and as an ordinary user if root lacks CAP_SYS_ADMIN; "
                          "a security module's refusal shows in the kernel's log");
    }
    name_cause(err, "this kernel lacks something that Hutch needs");
    return error_hint(err, "use Linux 5.12 or later, built with every kind of namespace");
}

int diagnose_proc(struct error *err)
{
    if (err->errnum != EPERM)
        return -1;
    name_cause(err, "parts of /proc are covered, as in a Docker container, so the kernel allows no new one");
    return error_hint(err, "start the container with --security-opt systempaths=unconfined (Docker), "
                           "--security-opt unmask=ALL (Podman) or procMount: Unmasked (Kubernetes)");
}
