/*
 * Making a sandbox: namespaces, ids, root, privileges.
 *
 * PID 1 runs as agent, with a few capabilities, whoever called. The host's folders are first cloned as
 * trees, and attached only after pivot_root, where no path can lead back out. An ordinary user gains the
 * right to clone them by entering the namespaces; real root clones them before, as only it can idmap them.
 */
#include "inside/isolation/sandbox.h"

#include "inside/isolation/caps.h"
#include "inside/isolation/diagnose.h"
#include "inside/isolation/isolation.h"
#include "inside/isolation/mounts.h"
#include "inside/isolation/overlay.h"
#include "inside/isolation/redirect.h"
#include "inside/isolation/tree.h"
#include "lib/base/file.h"
#include "lib/confine/filter.h"
#include "model/protocol/guest.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SYSTEM_V_SHARE = 4 /* beside those of the folders in mounts.c */
};

static const struct {
    const char *name;
    unsigned long flag;
} namespaces[] = {
    {"user", CLONE_NEWUSER}, {"mount", CLONE_NEWNS}, {"pid", CLONE_NEWPID},       {"network", CLONE_NEWNET},
    {"ipc", CLONE_NEWIPC},   {"uts", CLONE_NEWUTS},  {"cgroup", CLONE_NEWCGROUP},
};

static const struct {
    const char *name;
    const char *target;
} lasting_folders[] = {{"home", "/home/agent"}, {"workspace", "/workspace"}};

struct graft {
    int tree_fd;
    char *target;
};

struct sandbox {
    const struct config *config;
    const char *layers;
    struct ids ids;
    struct overlay overlay; /* if the configuration has an `image` */
    bool writes_to_host;    /* has a :rw mount */
    uid_t outer_uid;
    gid_t outer_gid;
    int direct_fd; /* or -1, because of `no_direct` */
    struct error no_direct;
    int64_t system_v_memory; /* its cap, or 0 */
    size_t graft_count;
    struct graft grafts[];
};

/* Keeps the grafts ordered by length, so that a parent is mounted before what lies within it. */
static int add_graft(struct sandbox *sandbox, const char *source, const char *target, unsigned flags,
                     struct error *err)
{
    int tree_fd = tree_clone(source, flags, err);
    if (tree_fd < 0)
        return -1;
    size_t at = sandbox->graft_count++;
    for (; at > 0 && strlen(sandbox->grafts[at - 1].target) > strlen(target); at--)
        sandbox->grafts[at] = sandbox->grafts[at - 1];
    sandbox->grafts[at] = (struct graft){tree_fd, xstrdup(target)};
    return 0;
}

static int clone_lasting_folders(struct sandbox *sandbox, struct error *err)
{
    FOR_EACH(folder, lasting_folders) {
        if (make_folders(AT_FDCWD, folder->name, 0755, err) < 0)
            return -1;
        if (sandbox->ids.kind == IDS_RANGE &&
            lchown(folder->name, RANGE_BASE + AGENT_ID, RANGE_BASE + AGENT_ID) < 0)
            return fail_errno(err, "cannot give %s to the sandbox's user", folder->target);
        if (add_graft(sandbox, folder->name, folder->target, TREE_WRITABLE, err) < 0)
            return -1;
    }
    return 0;
}

static int clone_trees(struct sandbox *sandbox, struct error *err)
{
    if ((sandbox->config->image ? overlay_prepare(&sandbox->overlay, sandbox->layers, &sandbox->ids, err)
                                : clone_lasting_folders(sandbox, err)) < 0)
        return -1;
    AUTO_FREE char *guest = install_path(GUEST_PROGRAM);
    if (add_graft(sandbox, guest, GUEST_INSIDE, 0, err) < 0)
        return -1;

    for (size_t i = 0; i < sandbox->config->mounts.count; i++) {
        const struct mount_config *mount = &sandbox->config->mounts.items[i];
        sandbox->writes_to_host |= mount->writable;
        unsigned flags = TREE_NO_LINKS | (mount->writable ? TREE_WRITABLE : 0) |
                         (sandbox->ids.kind == IDS_RANGE ? TREE_AS_AGENT : 0);
        if (add_graft(sandbox, mount->source, mount->target, flags, err) < 0)
            return -1;
    }
    return 0;
}

static pid_t fork_init(struct error *err)
{
    unsigned long flags = 0;
    FOR_EACH(namespace, namespaces)
        flags |= namespace->flag;
    pid_t child = fork_into(flags);
    if (child >= 0)
        return child;
    fail_errno(err, "cannot create namespaces");
    return diagnose_namespaces(err);
}

static int set_up_network(struct sandbox *sandbox, struct error *err)
{
    const char *hostname = sandbox->config->name;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sethostname(hostname, strlen(hostname)) < 0 || fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0) {
        fail_errno(err, "cannot set the host name, and bring up the loopback interface");
        return diagnose_namespaces(err);
    }
    /* It must outlast the exec, before which the report takes the configuration's number. */
    AUTO_FD int direct = redirect_install(&sandbox->no_direct);
    sandbox->direct_fd = direct < 0 ? -1 : fcntl(direct, F_DUPFD, GUEST_FD_END);
    return 0;
}

static int enter_with_one_id(struct sandbox *sandbox, struct error *err)
{
    pid_t child = fork_init(err);
    if (child < 0)
        return -1;
    if (child > 0)
        _exit(0);
    if (ids_map_self(AGENT_ID, sandbox->outer_uid, sandbox->outer_gid, err) < 0)
        return diagnose_namespaces(err);
    return clone_trees(sandbox, err) ?: set_up_network(sandbox, err);
}

/* Only a process outside can write such a map. */
static int enter_with_many_ids(struct sandbox *sandbox, struct error *err)
{
    AUTO_FD_PAIR int mapped_pipe[2] = {-1, -1};
    if (sandbox->ids.kind == IDS_RANGE && clone_trees(sandbox, err) < 0)
        return -1;
    if (pipe2(mapped_pipe, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    pid_t child = fork_init(err);
    if (child < 0)
        return -1;
    if (child > 0) {
        if (ids_map(child, &sandbox->ids, err) == 0 && write(mapped_pipe[1], "", 1) == 1)
            _exit(0);
        close_fd(&mapped_pipe[1]);
        waitpid(child, NULL, 0);
        return -1;
    }
    char byte;
    close_fd(&mapped_pipe[1]);
    int status = set_up_network(sandbox, err); /* which needs no ids, while newuidmap takes its time */
    if (read(mapped_pipe[0], &byte, 1) != 1)
        _exit(1);
    if (status < 0)
        return -1;
    if (sandbox->ids.kind == IDS_SUBORDINATE)
        return clone_trees(sandbox, err);
    /* We were never this namespace's root, so changing ids costs no capability. */
    if (setgroups(0, NULL) < 0 || setresgid(AGENT_ID, AGENT_ID, AGENT_ID) < 0 ||
        setresuid(AGENT_ID, AGENT_ID, AGENT_ID) < 0)
        return fail_errno(err, "cannot become the sandbox's user");
    return 0;
}

struct sandbox *sandbox_enter(const struct config *config, const char *layers, struct error *err)
{
    size_t grafts = COUNT(lasting_folders) + 1 + config->mounts.count;
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox) + grafts * sizeof(struct graft));
    *sandbox =
        (struct sandbox){config, layers, ids_for_host(), .outer_uid = geteuid(), .outer_gid = getegid()};
    caps_survey(config);
    umask(022);
    const char *ids = config->image ? config->image->ids : "";
    if ((!*ids || ids_parse(ids, &sandbox->ids, err) == 0) &&
        (sandbox->ids.kind == IDS_SINGLE ? enter_with_one_id : enter_with_many_ids)(sandbox, err) == 0)
        return sandbox;
    free(sandbox);
    return NULL;
}

/* On the host, such a file would belong to the folder's real owner, who may be root. */
static bool refuses_setid(const struct sandbox *sandbox)
{
    return sandbox->ids.kind == IDS_RANGE && sandbox->writes_to_host;
}

static json_t *describe(const struct sandbox *sandbox, const struct root_facts *root)
{
    AUTO_FREE char *no_direct =
        xasprintf("Programs that ignore the proxy have no network (%s).", sandbox->no_direct.message);
    const struct {
        bool applies;
        const char *text;
    } notes[] = {
        {refuses_setid(sandbox) && root_is_image(sandbox->config),
         "Because root mounted a folder :rw, packages with setuid or setgid files cannot be installed."},
        {sandbox->ids.kind == IDS_SINGLE && root_is_image(sandbox->config),
         "With one id sudo cannot work: install packages with `hutch exec --user root`."},
        {sandbox->ids.kind == IDS_SINGLE,
         "There is one user id: root inside is the same user as agent, and its changes "
         "of owner or user succeed without effect."},
        {root->agent_is_host_root,
         "The caller's id is the machine's root under another name, and so is agent's."},
        {!root->proc_covered, "Commands may create namespaces, which exposes more of the kernel, and no part "
                              "of /proc is covered."},
        {root->proc_covered && sandbox->config->nested,
         "Commands may create namespaces, which exposes more of the kernel, but cannot mount a new /proc."},
        {sandbox->direct_fd < 0, no_direct},
    };
    static const char *const kinds[] = {
        [IDS_SINGLE] = "single", [IDS_SUBORDINATE] = "subordinate", [IDS_RANGE] = "range"};
    const char *names[COUNT(namespaces) + 1] = {0}, *sentences[COUNT(notes) + 1] = {0}, **next = sentences;
    FOR_EACH(namespace, namespaces)
        names[namespace - namespaces] = namespace->name;
    FOR_EACH(note, notes)
        if (note->applies)
            *next++ = note->text;
    struct guest_caps caps = {
        .processes = root->agent_is_host_root ? 0 : caps_processes(), /* the kernel exempts that user */
        .memory_folders = root->memory_folders,
        .system_v_memory = sandbox->system_v_memory,
        .oom_score_adj = sandbox->config->limits.memory ? OOM_SCORE_LIMITED : OOM_SCORE_FIRST,
        .nice = COMMAND_NICE,
    };
    return RECORD_JSON(guest_isolation, .ids = kinds[sandbox->ids.kind], .namespaces = names, .seccomp = true,
                       .nested = sandbox->config->nested, .direct = sandbox->direct_fd >= 0,
                       .notes = sentences, .caps = &caps);
}

static int build_root(struct sandbox *sandbox, struct root_facts *facts, struct error *err)
{
    if (!sandbox->config->image)
        return root_build_host(sandbox->config, facts, err);
    if (mounts_begin(err) < 0 || overlay_mount(&sandbox->overlay, sandbox->config, &sandbox->ids, err) < 0)
        return -1;
    if (root_is_image(sandbox->config))
        return root_build_image(sandbox->config, &sandbox->ids, facts, err);
    /* A snapshot of a `host` sandbox has these two folders, and the machine has the rest. */
    FOR_EACH(folder, lasting_folders) {
        AUTO_FREE char *path = xasprintf(OVERLAY_ROOT "%s", folder->target);
        if (add_graft(sandbox, path, folder->target, TREE_WRITABLE | TREE_NO_LINKS, err) < 0)
            return -1;
    }
    return root_build_host(sandbox->config, facts, err);
}

json_t *sandbox_build(struct sandbox *sandbox, int64_t *direct_fd, struct error *err)
{
    struct root_facts root = {0};
    int64_t segments = caps_memory_share(SYSTEM_V_SHARE);
    sandbox->system_v_memory = caps_limit_system_v(segments) ? segments : 0;
    if (build_root(sandbox, &root, err) < 0)
        return NULL;
    for (size_t i = 0; i < sandbox->graft_count; i++)
        if (tree_graft(sandbox->grafts[i].tree_fd, sandbox->grafts[i].target, err) < 0)
            return NULL;
    bool setuid_works = root_is_image(sandbox->config) && sandbox->ids.kind != IDS_SINGLE;
    if (isolation_limit_init(setuid_works, err) < 0 || filter_load(FILTER_BASE, err) < 0)
        return NULL;
    if (refuses_setid(sandbox) && filter_load(FILTER_NO_SETID, err) < 0)
        return NULL;
    *direct_fd = sandbox->direct_fd;
    return describe(sandbox, &root);
}
