/* The state changes when a request is sent, since the guest serves all that follows it in order. */
#include "confined/keeper/core/operations.h"

#include "confined/keeper/core/ca_install.h"
#include "confined/keeper/services/services.h"
#include "lib/base/text.h"
#include "lib/io/waiters.h"
#include "model/protocol/guest.h"

enum {
    ANSWER_MS = 15000,
};

struct call {
    struct keeper *keeper;
    struct channel *client; /* NULL once it has left; the call goes on */
    bool was_paused;
    unsigned turn;
};

static unsigned turn; /* counts pauses and resumes, so that a late answer undoes no later one */
static bool adoption_due;

/* `method` may come from the guest, so only its meaning is kept. */
void pause_note(struct keeper *keeper, const char *method)
{
    struct error why;
    fail(&why, ERR_UNAVAILABLE, "sandbox \"%s\" is paused", keeper->guest.site.name);
    error_hint(&why, "hutch resume %s", keeper->guest.site.name);
    keeper->saved.paused_by = !method ? NULL : streq(method, "freezer") ? "freezer" : "signals";
    if (method)
        lifecycle_set(&keeper->life, CONDITION_PAUSED, &why);
    else
        lifecycle_clear(&keeper->life, CONDITION_PAUSED);
}

static void record(struct keeper *keeper, const char *method)
{
    if (!method && !keeper_paused_by(keeper))
        return;
    pause_note(keeper, method);
    keeper_save(keeper);
    ca_install(keeper); /* the CAs may have changed during a pause */
}

bool pause_adopt(struct keeper *keeper, const char *paused_by)
{
    record(keeper, paused_by);
    adoption_due = keeper_paused_by(keeper);
    return adoption_due;
}

void pause_lift(struct keeper *keeper)
{
    if (!keeper_paused_by(keeper))
        return;
    mux_call(keeper->guest.mux, json_pack("{s:s}", "op", "resume"), ANSWER_MS, NULL, NULL);
    record(keeper, NULL);
}

static void ask(struct keeper *keeper, struct channel *client, const char *op, channel_done_fn *done)
{
    struct call *call = NEW(struct call);
    *call = (struct call){keeper, client, keeper_paused_by(keeper), turn};
    waiters_track(&call->client);
    mux_call(keeper->guest.mux, json_pack("{s:s}", "op", op), ANSWER_MS, done, call);
}

static void finish(struct call *call, const struct error *err)
{
    AUTO_JSON json_t *result = json_pack("{s:b}", "was_paused", call->was_paused);
    if (call->client)
        channel_answer(call->client, result, err);
    free(call);
}

static void on_paused(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    RECORD_FROM(guest_greeting, answer, result);
    if (call->turn == turn && !keeper_is_stopping(call->keeper)) {
        if (result)
            record(call->keeper, answer.paused_by ?: "");
        else if (!adoption_due)
            pause_lift(call->keeper);
    }
    finish(call, err);
}

void handle_pause(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    turn++;
    ask(keeper, client, "pause", on_paused);
    record(keeper, keeper_paused_by(keeper) ?: "signals");
}

static void on_resumed(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    RECORD_FROM(guest_greeting, answer, result);
    if (result && adoption_due && call->turn == turn && !keeper_is_stopping(call->keeper)) {
        adoption_due = false;
        record(call->keeper, NULL);
        services_restore(answer.services);
    }
    finish(call, err);
}

void handle_resume(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    turn++;
    ask(keeper, client, "resume", on_resumed);
    if (!adoption_due) /* or a request could find no service, and start a second one */
        record(keeper, NULL);
}
