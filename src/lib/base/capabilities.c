#include "lib/base/capabilities.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t capabilities_held(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2] = {0};
    syscall(SYS_capget, &header, halves);
    return (uint64_t)halves[1].effective << 32 | halves[0].effective;
}

int capabilities_set(uint64_t held, uint64_t inheritable, struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2];
    for (unsigned i = 0; i < COUNT(halves); i++) {
        halves[i].effective = halves[i].permitted = (uint32_t)(held >> (32 * i));
        halves[i].inheritable = (uint32_t)(inheritable >> (32 * i));
    }
    return syscall(SYS_capset, &header, halves) < 0 ? fail_errno(err, "cannot drop capabilities") : 0;
}

int capabilities_bound(uint64_t kept, struct error *err)
{
    /* EINVAL is the end of those that this kernel knows. */
    for (unsigned long number = 0; number < 64; number++)
        if (!(kept & CAPABILITY(number)) && prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL) < 0)
            return errno == EINVAL ? 0 : fail_errno(err, "cannot shrink the bounding set");
    return 0;
}
