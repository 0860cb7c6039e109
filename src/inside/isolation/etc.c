/* The files of src/inside/isolation/etc, and those of /etc that differ between sandboxes. */
#include "inside/isolation/root.h"

#include "lib/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name;
    const char *text;
} fixed_files[] = {
#include "isolation/etc_files.inc"
};

static int write_file(const char *name, const char *text, struct error *err)
{
    AUTO_FREE char *path = xasprintf("etc/%s", name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return fail_errno(err, "cannot write /%s", path);
    return 0;
}

const char *etc_text(const char *name)
{
    FOR_EACH(file, fixed_files)
        if (strcmp(file->name, name) == 0)
            return file->text;
    abort();
}

int etc_generate(const char *name, struct error *err)
{
    FOR_EACH(file, fixed_files)
        if (!strchr(file->name, '/') && write_file(file->name, file->text, err) < 0)
            return -1;

    uint64_t id[2];
    arc4random_buf(id, sizeof(id));
    AUTO_FREE char *machine_id = xasprintf("%016" PRIx64 "%016" PRIx64 "\n", id[0], id[1]);
    AUTO_FREE char *hostname = xasprintf("%s\n", name);
    AUTO_FREE char *hosts =
        xasprintf("127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 %s\n", name);
    if (write_file("machine-id", machine_id, err) < 0 || write_file("hostname", hostname, err) < 0)
        return -1;
    return write_file("hosts", hosts, err);
}
