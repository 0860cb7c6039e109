#include "lib/base/file.h"

#include "lib/base/text.h"

#include <sys/utsname.h>
#include <unistd.h>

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
