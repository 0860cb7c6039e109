/* Docker's mixin kits, schema 2, turned into settings and a list of steps. An agent may have written them. */
#pragma once

#include "lib/base/buf.h"
#include "model/kit/stored.h"

/* What the user chose. All is borrowed. */
struct kit_request {
    const char *const *paths;
    json_t *arguments; /* NAME or KIT.NAME: value */
    bool trusted;
    bool paths_are_real; /* they were judged with their links resolved, so none may have appeared since */
    const char *const *own_rules; /* the sandbox's allow rules, which a kit may repeat without --trust */
    bool only_own_rules;          /* a kit may have no others */
    bool read_only_root;
    bool offline;
    json_t *secrets; /* id: a secret without its value, for those that the sandbox was granted */
};

struct kit_plan {
    json_t *kits;  /* a kit_config each */
    json_t *steps; /* a kit_step each, in the order in which they run */
    struct buf data;
};

/* Fills a zeroed plan, which must be cleared after a failure too. */
int kit_plan_build(struct kit_plan *plan, const struct kit_request *request, struct error *err);
void kit_plan_clear(struct kit_plan *plan);
#define AUTO_KIT_PLAN __attribute__((cleanup(kit_plan_clear)))
