#include "confined/keeper/core/privileges.h"

#include <sys/prctl.h>

void privileges_hide_memory(void)
{
    prctl(PR_SET_DUMPABLE, 0UL);
}

void privileges_confine_keeper(const struct site *site)
{
}
