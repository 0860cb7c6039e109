#include "host/image/naming.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    LOCK_SECONDS = 60
};

/* A record that cannot be read, such as a newer Hutch's, holds its name too. */
int naming_check(const struct image_store *store, const struct naming *naming, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    if (naming->force ||
        (catalog_load(store->state_root, naming->name, &record, err) < 0 && err->code == ERR_NOT_FOUND))
        return 0;
    const char *source = record.source;
    if (source && naming->source && streq(source, naming->source))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "image \"%s\" exists already%s%s, and is not replaced without --force",
         naming->name, source ? ", from " : "", source ?: "");
    return error_hint(err, "%sfirst keep a copy: hutch image export %s FILE",
                      naming->source ? "" : "use another name, or ", naming->name);
}

int naming_commit(const struct image_store *store, const struct naming *naming, const json_t *record,
                  struct error *err)
{
    AUTO_FD int names = openat(store->dir_fd, "names", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (names < 0)
        return fail_errno(err, "cannot open the image store in %s", store->state_root);
    interrupt_after(LOCK_SECONDS);
    int locked = flock(names, LOCK_EX);
    alarm(0);
    if (locked < 0)
        return fail(err, ERR_TIMEOUT, "another command is still writing an image's record");
    AUTO_FREE char *path = catalog_record_path(naming->name);
    return naming_check(store, naming, err) ?: json_write_file(store->dir_fd, path, record, true, err);
}
