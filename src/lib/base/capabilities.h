/* This process's capabilities, as masks of CAPABILITY(CAP_...). */
#pragma once

#include "lib/base/error.h"

#include <linux/capability.h>
#include <stdint.h>

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* The effective ones; none if the kernel will not tell. */
uint64_t capabilities_held(void);
/* Makes `held` the effective and the permitted ones. The ambient set shrinks with the inheritable one. */
int capabilities_set(uint64_t held, uint64_t inheritable, struct error *err);
/* Drops all others from the bounding set, which takes CAP_SETPCAP. */
int capabilities_bound(uint64_t kept, struct error *err);
