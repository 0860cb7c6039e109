/*
 * A sandbox's life cycle: how far its start has come, what is amiss with it, and the one queue of requests
 * that wait for either to change. It does no I/O. The keeper's parts report here, and call nothing above.
 */
#pragma once

#include "lib/base/error.h"
#include "model/operations/phase.h"

/* Each has a reason, with which requests are refused. Where several hold, the first gives it. */
enum condition {
    CONDITION_FAILED = 1 << 0, /* the sandbox could not be built, or is lost */
    CONDITION_STOPPING = 1 << 1,
    CONDITION_UNREACHABLE = 1 << 2,
    CONDITION_PAUSED = 1 << 3,
    CONDITION_SET_UP_FAILED = 1 << 4,   /* a kit's step failed, in a sandbox that stays up */
    CONDITION_COMPUTER_FAILED = 1 << 5, /* a final check of a computer file failed */
};

enum {
    CONDITION_COUNT = 6,
    CONDITIONS_FINAL = CONDITION_FAILED | CONDITION_STOPPING, /* these keep their first reason for good */
    CONDITIONS_NO_GUEST = CONDITIONS_FINAL | CONDITION_UNREACHABLE,
};

/* A request's place in the queue. */
struct ticket {
    enum phase needs;    /* and each phase before it */
    bool pipelined;      /* but for PHASE_GREETED */
    unsigned refused_by; /* conditions, besides CONDITIONS_NO_GUEST, which refuse all beyond PHASE_ANY */
    struct ticket *next;
};

/* Zeroed, it holds no phase back. */
struct lifecycle {
    void (*changed)(void *context); /* optional; it must put off its work, as a part is amid its own */
    void *context;

    unsigned held, conditions;
    struct error reasons[CONDITION_COUNT];
    struct ticket *queue;
};

/* For a change that is neither a phase nor a condition. */
void lifecycle_announce(const struct lifecycle *life);

/* The work of a phase is due, or under way. That can happen again, as when the CAs change. */
void lifecycle_hold(struct lifecycle *life, enum phase phase);
void lifecycle_reach(struct lifecycle *life, enum phase phase);
/* Whether that phase's own work is done, whatever is left of earlier ones. */
bool lifecycle_has(const struct lifecycle *life, enum phase phase);

void lifecycle_set(struct lifecycle *life, enum condition condition, const struct error *why);
void lifecycle_clear(struct lifecycle *life, enum condition condition);
/* The reason of the first of `conditions` that holds, or NULL. */
const struct error *lifecycle_refusal(const struct lifecycle *life, unsigned conditions);

/* The ticket stays the caller's, and is in the queue until lifecycle_next() gives it or it is withdrawn. */
void lifecycle_enqueue(struct lifecycle *life, struct ticket *ticket);
void lifecycle_withdraw(struct lifecycle *life, const struct ticket *ticket);
/* Takes out the oldest ticket that need not wait, if any. It is to be served, unless `*refusal` is set. */
struct ticket *lifecycle_next(struct lifecycle *life, const struct error **refusal);
