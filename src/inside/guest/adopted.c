#include "inside/guest/adopted.h"

#include "inside/isolation/accounts.h"
#include "inside/isolation/adoption.h"
#include "inside/isolation/isolation.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "lib/io/listener.h"
#include "model/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define CLAIM "\0hutch-sandbox"

enum {
    OWNER_MS = 2000,
    OWNER_MAX = 128,
};

static struct adopted place;

const struct adopted *adopted(void)
{
    return place.env ? &place : NULL;
}

static int become_subreaper(struct error *err)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) {
        fail_errno(err, "cannot keep track of processes there, as PR_SET_CHILD_SUBREAPER fails");
        return error_hint(err, "allow prctl in the container's seccomp profile");
    }
    return 0;
}

static void tell_name(void *name, int fd)
{
    send(fd, name, strlen(name), MSG_NOSIGNAL);
    close(fd);
}

/* An abstract socket belongs to the network namespace, as the inside ports do, and ends with its owner. */
static int claim(const char *name, struct error *err)
{
    const struct sockaddr_un address = {AF_UNIX, CLAIM};
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + sizeof(CLAIM) - 1;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0) {
        listener_create(take_fd(&fd), tell_name, xstrdup(name));
        return 0;
    }
    if (errno != EADDRINUSE)
        return fail_errno(err, "cannot create a unix socket");
    char owner[OWNER_MAX] = "";
    if (connect(fd, (const struct sockaddr *)&address, size) < 0 ||
        poll(&(struct pollfd){fd, POLLIN}, 1, OWNER_MS) <= 0 || read(fd, owner, sizeof(owner) - 1) <= 0)
        snprintf(owner, sizeof(owner), "?");
    fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is running there, and there is room for only one", owner);
    return error_hint(err, "run `hutch stop %s`, or use another container with a network of its own", owner);
}

static bool is_folder(const char *path)
{
    struct stat info;
    return path && *path == '/' && stat(path, &info) == 0 && S_ISDIR(info.st_mode) && access(path, X_OK) == 0;
}

/* Runtimes give / as the home and working directory of a user who has none. */
static const char *usable_or(const char *path, const char *otherwise)
{
    return is_folder(path) && !streq(path, "/") && access(path, W_OK) == 0 ? path : otherwise;
}

static int make_service_folders(const char *folder, struct error *err)
{
    place.service_home = xasprintf("%s/services", folder);
    place.offers = xasprintf("%s/offers", folder);
    if (make_folders(AT_FDCWD, place.service_home, 0700, err) < 0 ||
        remove_tree(AT_FDCWD, place.offers, err) < 0 || make_folders(AT_FDCWD, place.offers, 0711, err) < 0)
        return -1;
    if (lchown(place.service_home, SERVICE_ID, SERVICE_ID) < 0)
        return fail_errno(err, "cannot give %s to the user of services", place.service_home);
    return 0;
}

static int choose_folders(const struct launch_place *given, struct error *err)
{
    const char *folder = given->folder;
    const struct passwd *account = accounts_find(geteuid());
    const char *spare_home = xasprintf("%s/home", folder);
    if (make_folders(AT_FDCWD, spare_home, 0700, err) < 0)
        return -1;
    if (adoption_can_demote() && make_service_folders(folder, err) < 0)
        return -1;
    place.user = account ? xstrdup(account->pw_name) : xasprintf("%u", geteuid());
    tree_places.home = usable_or(json_to_bytes(json_object_get(given->environment, "HOME")),
                                 usable_or(account ? xstrdup(account->pw_dir) : NULL, spare_home));
    mkdir(tree_places.workspace, 0755);
    if (!is_folder(tree_places.workspace))
        tree_places.workspace = usable_or(given->cwd, tree_places.home);
    return 0;
}

static int make_runtime(struct error *err)
{
    if (adoption_take_runtime(err) < 0)
        return -1;
    if (mkdir(SERVICE_RUNTIME, 0700) < 0 ||
        (place.service_home && lchown(SERVICE_RUNTIME, SERVICE_ID, SERVICE_ID) < 0))
        return fail_errno(err, "cannot prepare " SERVICE_RUNTIME);
    return 0;
}

static json_t *report(void)
{
    const char *const *notes =
        ARGV("Hutch adds no isolation here: commands can reach all that their user can in this container or "
             "machine.",
             geteuid() == 0 && !place.service_home ? "Services run as root, which cannot change users here."
                                                   : NULL);
    return RECORD_JSON(guest_isolation, .ids = "adopted", .namespaces = ARGV(NULL), .user = place.user,
                       .service_user = place.service_home ? SERVICE_NAME : place.user, .notes = notes);
}

json_t *adopted_begin(const char *name, const struct launch_place *given, const char *id, struct error *err)
{
    static const char *const of_the_transport[] = {"PWD", "OLDPWD", "SHLVL", "_", "TERM"};
    json_t *env = given->environment;
    umask(022);
    if (become_subreaper(err) < 0 || claim(name, err) < 0 || choose_folders(given, err) < 0 ||
        make_runtime(err) < 0)
        return NULL;
    FOR_EACH(variable, of_the_transport)
        json_object_del(env, *variable);
    json_object_set_new(env, ADOPTED_VARIABLE, json_bytes(id));
    place.env = json_incref(env);
    isolation_adopt();
    return report();
}
