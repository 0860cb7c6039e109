/* Loading the compiled seccomp filters. */
#include "lib/confine/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct sock_fprog programs[] = {
#include "filters.inc"
};

int filter_load(enum filter filter, struct error *err)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &programs[filter]) < 0)
        return fail_errno(err, "cannot load a seccomp filter");
    return 0;
}
