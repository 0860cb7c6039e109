/* Starting hutch-guest so that it owes nothing to its caller. */
#include "host/placement/local.h"

#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "model/protocol/launch.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int local_spawn(const struct site *site, const char *const *argv, const int *fds, int fd_count,
                struct error *err)
{
    assert(GUEST_FD_STREAM + fd_count <= GUEST_FD_END);
    AUTO_FREE char *program = install_path(GUEST_PROGRAM);
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return fail_errno(err, "cannot open /dev/null");
    AUTO_FD int folder = openat(site->dir_fd, LOCAL_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail_errno(err, "cannot enter the folder of sandbox \"%s\"", site->name);
    int all[GUEST_FD_END] = {null, null, STDERR_FILENO};
    memcpy(all + GUEST_FD_STREAM, fds, (size_t)fd_count * sizeof(*fds));
    return spawn_program(&(struct spawn){program, argv, (char *[]){NULL}, all, GUEST_FD_STREAM + fd_count,
                                         .orphan = true, .cwd_fd = folder},
                         err);
}
