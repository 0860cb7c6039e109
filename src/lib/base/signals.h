#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc refuses to touch the two signals that it reserves, though its posix_spawn() leaves them ignored. */
static inline void reset_signal_handlers(void)
{
    static const struct sigaction all_default; /* zero, and larger than the kernel's own struct */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &all_default, NULL, NSIG / 8);
}
