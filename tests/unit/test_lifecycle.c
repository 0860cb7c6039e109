#include "confined/keeper/core/lifecycle.h"
#include "seeded.h"

#include <stdio.h>

enum {
    RUNS = 2000,
    EVENTS = 80,
};

static struct error reason(const char *text)
{
    struct error why;
    fail(&why, ERR_UNAVAILABLE, "%s", text);
    return why;
}

static void set(struct lifecycle *life, enum condition condition, const char *text)
{
    struct error why = reason(text);
    lifecycle_set(life, condition, &why);
}

/* `refusal` is NULL for a ticket that is to be served. */
static void expect(struct lifecycle *life, const struct ticket *ticket, const char *refusal)
{
    const struct error *why = NULL;
    assert_ptr_equal(lifecycle_next(life, &why), ticket);
    assert_string_equal(why ? why->message : "served", refusal ?: "served");
}

static void a_request_passes_those_that_need_a_later_phase(void **state)
{
    struct lifecycle life = {0};
    struct ticket exec = {PHASE_CA_FILES}, renew = {PHASE_ANY}, status = {PHASE_GREETED};
    lifecycle_hold(&life, PHASE_SET_UP);
    lifecycle_enqueue(&life, &exec);
    lifecycle_enqueue(&life, &renew);
    lifecycle_enqueue(&life, &status);
    expect(&life, &renew, NULL);
    expect(&life, &status, NULL);
    expect(&life, NULL, NULL);
    lifecycle_reach(&life, PHASE_SET_UP);
    expect(&life, &exec, NULL);
}

static void a_pipelined_request_waits_for_all_but_the_greeting(void **state)
{
    struct lifecycle life = {0};
    struct ticket put = {PHASE_SET_UP}, exec = {PHASE_CA_FILES, .pipelined = true};
    lifecycle_hold(&life, PHASE_CONNECTED);
    lifecycle_hold(&life, PHASE_GREETED);
    lifecycle_enqueue(&life, &put);
    lifecycle_enqueue(&life, &exec);
    expect(&life, NULL, NULL);
    lifecycle_reach(&life, PHASE_CONNECTED);
    expect(&life, &exec, NULL);
    expect(&life, NULL, NULL);
}

static void the_first_reason_for_a_stop_stays(void **state)
{
    struct lifecycle life = {0};
    struct ticket exec = {PHASE_CA_FILES, .refused_by = CONDITION_PAUSED}, stop = {PHASE_ANY};
    set(&life, CONDITION_PAUSED, "paused");
    set(&life, CONDITION_STOPPING, "its --ttl");
    set(&life, CONDITION_STOPPING, "stopped");
    lifecycle_clear(&life, CONDITION_STOPPING);
    lifecycle_enqueue(&life, &exec);
    lifecycle_enqueue(&life, &stop);
    expect(&life, &exec, "its --ttl");
    expect(&life, &stop, NULL);
}

struct request {
    struct ticket ticket;
    int ends; /* how often it was served, refused or withdrawn */
};

/* The life cycle, and beside it what it was told. */
struct world {
    struct lifecycle life;
    bool is_held[PHASE_READY + 1];
    char reasons[CONDITION_COUNT][16]; /* empty unless the condition holds */
    bool was_woken;
    struct request requests[EVENTS];
    size_t count;
};

static const char *due_refusal(const struct world *world, const struct ticket *ticket)
{
    for (int i = 0; i < CONDITION_COUNT; i++) {
        bool means_no_guest = (1 << i) & (CONDITION_FAILED | CONDITION_STOPPING | CONDITION_UNREACHABLE);
        if (*world->reasons[i] &&
            ((ticket->refused_by & (1U << i)) || (means_no_guest && ticket->needs != PHASE_ANY)))
            return world->reasons[i];
    }
    return NULL;
}

static bool must_wait(const struct world *world, const struct ticket *ticket)
{
    for (enum phase phase = PHASE_CONNECTED; phase <= ticket->needs; phase++)
        if (world->is_held[phase] && !(ticket->pipelined && phase == PHASE_GREETED))
            return !due_refusal(world, ticket);
    return false;
}

static struct request *oldest_due(struct world *world)
{
    for (size_t i = 0; i < world->count; i++)
        if (!world->requests[i].ends && !must_wait(world, &world->requests[i].ticket))
            return &world->requests[i];
    return NULL;
}

static void set_condition(struct world *world, int index)
{
    static unsigned serial;
    char text[sizeof(*world->reasons)];
    snprintf(text, sizeof(text), "%u", serial++);
    if (!*world->reasons[index] || !((1 << index) & CONDITIONS_FINAL))
        snprintf(world->reasons[index], sizeof(text), "%s", text);
    set(&world->life, 1 << index, text);
}

static void report_something(struct world *world)
{
    enum phase phase = PHASE_CONNECTED + random_below(PHASE_READY - PHASE_ANY);
    int index = (int)random_below(CONDITION_COUNT);
    bool is_final = (1 << index) & CONDITIONS_FINAL;
    uint32_t dice = random_below(10);
    if (dice < 2) {
        lifecycle_hold(&world->life, phase);
        world->is_held[phase] = true;
    } else if (dice < 7) {
        lifecycle_reach(&world->life, phase);
        world->is_held[phase] = false;
    } else if (dice < 8 && (!is_final || random_below(4) == 0)) {
        set_condition(world, index);
    } else {
        lifecycle_clear(&world->life, 1 << index);
        if (!is_final)
            *world->reasons[index] = '\0';
    }
}

/* As the keeper does it, where serving one request may change things for the next. */
static void drain(struct world *world)
{
    for (struct request *due; (due = oldest_due(world)); due->ends++) {
        const char *refusal = due_refusal(world, &due->ticket);
        expect(&world->life, &due->ticket, refusal);
        if (!refusal && due->ticket.needs != PHASE_ANY)
            assert_null(lifecycle_refusal(&world->life, CONDITION_STOPPING));
        if (random_below(4) == 0)
            report_something(world);
    }
    expect(&world->life, NULL, NULL);
    world->was_woken = false;
}

static void enter(struct world *world)
{
    struct request *request = &world->requests[world->count++];
    request->ticket = (struct ticket){PHASE_ANY + random_below(PHASE_READY), random_below(2),
                                      random_below(1 << CONDITION_COUNT) & ~CONDITIONS_NO_GUEST};
    lifecycle_enqueue(&world->life, &request->ticket);
    drain(world);
}

static void on_changed(void *context)
{
    struct world *world = context;
    world->was_woken = true;
}

/*
 * Each request ends exactly once; is served only in its phase, and never after a stop; is refused only for a
 * reason of its own; never passes an older one that could go; and never waits unnoticed when it need not.
 */
static void requests_keep_the_rules_in_any_order_of_events(void **state)
{
    for (int run = 0; run < RUNS; run++) {
        struct world world = {.life = {on_changed, &world}};
        for (enum phase phase = PHASE_CONNECTED; phase <= PHASE_READY; phase++)
            if ((world.is_held[phase] = random_below(2)))
                lifecycle_hold(&world.life, phase);
        for (int event = 0; event < EVENTS; event++) {
            struct request *some = &world.requests[random_below(EVENTS)];
            uint32_t dice = random_below(10);
            if (dice < 3) {
                enter(&world);
            } else if (dice < 7) {
                report_something(&world);
            } else if (dice < 9 && world.was_woken) {
                drain(&world);
            } else if (some < world.requests + world.count && !some->ends) {
                lifecycle_withdraw(&world.life, &some->ticket);
                some->ends++;
            }
            assert_true(world.was_woken || !oldest_due(&world));
        }
        set_condition(&world, __builtin_ctz(CONDITION_STOPPING));
        drain(&world);
        for (size_t i = 0; i < world.count; i++)
            assert_int_equal(world.requests[i].ends, 1);
        assert_null(world.life.queue);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_passes_those_that_need_a_later_phase),
        cmocka_unit_test(a_pipelined_request_waits_for_all_but_the_greeting),
        cmocka_unit_test(the_first_reason_for_a_stop_stays),
        cmocka_unit_test(requests_keep_the_rules_in_any_order_of_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
