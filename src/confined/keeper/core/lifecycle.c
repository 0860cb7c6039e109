#include "confined/keeper/core/lifecycle.h"

void lifecycle_announce(const struct lifecycle *life)
{
    if (life->changed)
        life->changed(life->context);
}

void lifecycle_hold(struct lifecycle *life, enum phase phase)
{
    life->held |= 1U << phase;
}

void lifecycle_reach(struct lifecycle *life, enum phase phase)
{
    life->held &= ~(1U << phase);
    lifecycle_announce(life);
}

bool lifecycle_has(const struct lifecycle *life, enum phase phase)
{
    return !(life->held & (1U << phase));
}

void lifecycle_set(struct lifecycle *life, enum condition condition, const struct error *why)
{
    if (life->conditions & condition & CONDITIONS_FINAL)
        return;
    life->reasons[__builtin_ctz(condition)] = *why;
    life->conditions |= condition;
    lifecycle_announce(life);
}

void lifecycle_clear(struct lifecycle *life, enum condition condition)
{
    life->conditions &= ~condition | CONDITIONS_FINAL;
}

const struct error *lifecycle_refusal(const struct lifecycle *life, unsigned conditions)
{
    conditions &= life->conditions;
    return conditions ? &life->reasons[__builtin_ctz(conditions)] : NULL;
}

static struct ticket **link_to(struct lifecycle *life, const struct ticket *ticket)
{
    struct ticket **link = &life->queue;
    while (*link != ticket)
        link = &(*link)->next;
    return link;
}

void lifecycle_enqueue(struct lifecycle *life, struct ticket *ticket)
{
    ticket->next = NULL;
    *link_to(life, NULL) = ticket;
}

void lifecycle_withdraw(struct lifecycle *life, const struct ticket *ticket)
{
    *link_to(life, ticket) = ticket->next;
}

struct ticket *lifecycle_next(struct lifecycle *life, const struct error **refusal)
{
    for (struct ticket *ticket = life->queue; ticket; ticket = ticket->next) {
        unsigned needed = ((2U << ticket->needs) - 1) & ~(ticket->pipelined ? 1U << PHASE_GREETED : 0);
        *refusal = lifecycle_refusal(life, ticket->refused_by |
                                               (ticket->needs > PHASE_ANY ? CONDITIONS_NO_GUEST : 0));
        if (*refusal || !(life->held & needed)) {
            lifecycle_withdraw(life, ticket);
            return ticket;
        }
    }
    return NULL;
}
