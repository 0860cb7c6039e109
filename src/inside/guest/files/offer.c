/*
 * `file_offer`: making commands' files readable for services, where those run as another user. The copies
 * are in folders that services can pass through but not change.
 */
#include "inside/guest/adopted.h"
#include "inside/guest/files/file_requests.h"
#include "inside/isolation/adoption.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEP_BYTES = 1 << 30
};

static int copy(int source, const char *path, json_t *paths, size_t index, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/XXXXXX", adopted()->offers);
    if (!mkdtemp(folder) || chmod(folder, 0711) < 0)
        return fail_errno(err, "cannot make a folder in %s", adopted()->offers);
    AUTO_FREE char *target = xasprintf("%s/%s", folder, basename(path));
    AUTO_FD int fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    ssize_t sent = fd < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(fd, source, NULL, STEP_BYTES);
    if (sent < 0 || fchown(fd, SERVICE_ID, SERVICE_ID) < 0)
        return fail_errno(err, "cannot copy %s for the user of services", path);
    return json_array_set_new(paths, index, json_bytes(target));
}

/* Whether services have no say in where `path` leads, as they would with a link in place of a download. */
static bool is_beyond_services(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, (size_t)(end - path));
        struct stat info;
        if (lstat(part, &info) < 0 || info.st_uid == SERVICE_ID)
            return false;
    }
    return true;
}

/* What is not a readable file keeps its path, and the service says what is wrong with it. */
int file_offer_work(const struct guest_file *request, json_t **result, struct error *err)
{
    json_t *paths = request->paths ? json_from_strv((char *const *)request->paths) : NULL;
    *result = json_pack("{s:o*}", "paths", paths);
    if (!adopted() || !adopted()->service_home)
        return 0;
    /* access() answers for the real ids. */
    if (setgroups(0, NULL) < 0 || setresgid(SERVICE_ID, (gid_t)-1, (gid_t)-1) < 0 ||
        setresuid(SERVICE_ID, (uid_t)-1, (uid_t)-1) < 0)
        return fail_errno(err, "cannot act for the user of services");
    for (size_t i = 0; request->paths && request->paths[i]; i++) {
        const char *path = request->paths[i];
        if (access(path, R_OK) == 0 || !is_beyond_services(path))
            continue;
        struct stat info;
        AUTO_FD int source = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (source >= 0 && fstat(source, &info) == 0 && S_ISREG(info.st_mode) &&
            copy(source, path, paths, i, err) < 0)
            return -1;
    }
    return 0;
}
