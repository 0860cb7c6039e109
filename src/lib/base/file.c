#include "lib/base/file.h"

#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    ASSET_MAX = 1 << 20
};

int write_all(int fd, const void *data, size_t length)
{
    for (const char *at = data; length > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, length));
        if (written < 0)
            return -1;
        at += written;
        length -= (size_t)written;
    }
    return 0;
}

int read_all(int fd, const char *what, size_t limit, struct buf *out, struct error *err)
{
    enum {
        STEP = 16384
    };
    for (size_t total = 0; total <= limit;) {
        char *room = buf_reserve(out, STEP);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, STEP));
        if (got <= 0)
            return got < 0 ? fail_errno(err, "cannot read %s", what) : 0;
        buf_commit(out, (size_t)got);
        total += (size_t)got;
    }
    return fail(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", what, limit);
}

int file_read(int dir_fd, const char *path, size_t limit, struct buf *out, struct error *err)
{
    AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? fail_errno(err, "cannot open %s", path) : read_all(fd, path, limit, out, err);
}

static void on_alarm(int signal_number)
{
}

void interrupt_after(unsigned seconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(seconds);
}

void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int make_folders(int dir_fd, const char *path, mode_t mode, struct error *err)
{
    if (mkdirat(dir_fd, path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !*path)
        return fail_errno(err, "cannot create the folder %s", path);
    AUTO_FREE char *partial = xstrdup(path);
    for (char *end = partial; *end;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        if (mkdirat(dir_fd, partial, mode) < 0 && errno != EEXIST)
            return fail_errno(err, "cannot create the folder %s", partial);
        *end = kept;
    }
    return 0;
}

static int open_unix(int dir_fd, const char *name, bool listening, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof(address.sun_path);
    int length = dir_fd == AT_FDCWD ? snprintf(address.sun_path, room, "%s", name)
                                    : snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", dir_fd, name);
    if ((size_t)length >= room)
        return fail(err, ERR_TOO_LARGE, "the socket name %s is too long", name);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return fail_errno(err, "cannot create a socket");
    if (listening) {
        unlinkat(dir_fd, name, 0);
        if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
            return fail_errno(err, "cannot listen on %s", name);
    } else if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
        return fail_errno(err, "cannot connect to %s", name);
    }
    return take_fd(&fd);
}

int unix_listen(int dir_fd, const char *name, struct error *err)
{
    return open_unix(dir_fd, name, true, err);
}

int unix_connect(int dir_fd, const char *name, struct error *err)
{
    return open_unix(dir_fd, name, false, err);
}

char *install_path(const char *relative)
{
    char prefix[PATH_MAX] = "";
    if (readlink("/proc/self/exe", prefix, sizeof(prefix) - 1) < 0)
        return xstrdup(relative);
    for (int levels = 2; levels > 0; levels--) {
        char *slash = strrchr(prefix, '/');
        if (!slash)
            break;
        if (levels == 1 && streq(slash, "/hutch"))
            levels++;
        *slash = '\0';
    }
    return xasprintf("%s/%s", prefix, relative);
}

int install_read(const char *relative, struct buf *out, struct error *err)
{
    AUTO_FREE char *path = install_path(relative);
    return file_read(AT_FDCWD, path, ASSET_MAX, out, err);
}

static int is_entry(const struct dirent *entry)
{
    return !is_dot_or_dot_dot(entry->d_name);
}

int list_names(int dir_fd, const char *path, char ***names)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(dir_fd, path, &entries, is_entry, alphasort), cause = errno;
    *names = xcalloc(count < 0 ? 1 : (size_t)count + 1, sizeof(char *));
    for (int i = 0; i < count; i++) {
        (*names)[i] = xstrdup(entries[i]->d_name);
        free(entries[i]);
    }
    errno = cause;
    return count < 0 ? -1 : 0;
}

char *machine_program(const char *machine, const char *name, struct error *err)
{
    struct utsname ours;
    uname(&ours);
    bool is_plain = *machine && !machine[strspn(machine, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    AUTO_FREE char *relative = streq(machine, ours.machine) ? xasprintf("libexec/hutch/%s", name)
                                                            : xasprintf("libexec/hutch/%s/%s", machine, name);
    AUTO_FREE char *path = install_path(relative);
    if (is_plain && access(path, R_OK) == 0)
        return TAKE(path);
    fail(err, ERR_UNAVAILABLE, "the other end is %.32s, and this Hutch has no %s for that architecture",
         machine, name);
    if (is_plain)
        error_hint(err, "copy the one from a build for it to %s", path);
    return NULL;
}
