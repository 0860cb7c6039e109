/* The state is `control` of runtime.json, which outlasts a keeper's crash even on a full disk. */
#include "confined/keeper/services/control.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/services/service.h"
#include "confined/tools/core/toolset.h"
#include "confined/tools/display/x11_screen.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <stdio.h>

enum {
    CLIPBOARD_MS = 3000,
};

RECORD(saved_control, (BOOL, human), (TEXT, viewer), (INTEGER, returned_ms, .omit_default = true));

/* A hand-back first empties the clipboard, of what the person pasted or copied. */
static struct {
    struct timer *deadline; /* while it is under way */
    struct waiters clients;
    bool clipboard_is_left; /* the last one went ahead without */
} hand_back;

static bool is_shared(const struct keeper *keeper)
{
    const char *name;
    json_t *service;
    json_object_foreach(keeper->saved.services, name, service) {
        RECORD_FROM(saved_service, saved, service);
        RECORD_FROM(screen_options, options, saved.options);
        if (streq(saved.status, "ready") && options.shared_control)
            return true;
    }
    return false;
}

static struct control_state recorded(const struct keeper *keeper)
{
    RECORD_FROM(saved_control, saved, keeper->saved.control);
    struct control_state state = {
        .human = saved.human, .shared = !saved.human && is_shared(keeper), .returned_ms = saved.returned_ms};
    snprintf(state.viewer, sizeof(state.viewer), "%s", saved.viewer ?: "");
    return state;
}

static void apply(struct keeper *keeper)
{
    struct control_state state = recorded(keeper);
    /* The agent lets go of its keys before a person can press any. */
    if (state.human)
        toolset_lock_out(keeper->computer);
    else
        toolset_let_in(keeper->computer, state.returned_ms);
    gateway_set_control(keeper->gateway, &state);
}

/* `viewer` is a page's id, empty for the VNC clients, or NULL for the agent. */
static void record(struct keeper *keeper, const char *viewer)
{
    struct control_state now = recorded(keeper);
    timer_destroy(TAKE(hand_back.deadline));
    if (viewer ? !now.human || !streq(now.viewer, viewer) : now.human) {
        static json_t *latest; /* keeps `saved.control` alive */
        json_decref(latest);
        keeper->saved.control = latest = RECORD_JSON(saved_control, .human = viewer != NULL, .viewer = viewer,
                                                     .returned_ms = viewer ? 0 : loop_wall_clock());
        keeper_save(keeper);
        apply(keeper);
    }
    waiters_resume(&hand_back.clients);
}

static void on_clipboard_overdue(void *context)
{
    record(context, NULL);
}

static void on_clipboard_cleared(void *context, const struct x11_answer *answer, const char *body,
                                 const struct error *err)
{
    hand_back.clipboard_is_left = err != NULL;
    if (hand_back.deadline)
        record(context, NULL);
}

static int give(struct keeper *keeper, const char *viewer, struct error *err)
{
    struct control_state now = recorded(keeper);
    const struct toolset *computer = keeper->computer;
    if (viewer && now.shared) {
        fail(err, ERR_DENIED, "sandbox \"%s\" has --shared-control, so nobody can take control of it",
             keeper->guest.site.name);
        return error_hint(err, "stop its browser or desktop, and start that without --shared-control");
    }
    if (viewer || !now.human || !computer->screen || computer->screen == computer->tab_screen) {
        hand_back.clipboard_is_left &= !viewer;
        record(keeper, viewer);
    } else if (!hand_back.deadline) {
        hand_back.clipboard_is_left = true;
        hand_back.deadline = timer_after(CLIPBOARD_MS, on_clipboard_overdue, keeper);
        x11_link_clear_clipboard(x11_screen_link(computer->screen), on_clipboard_cleared, keeper);
    }
    return 0;
}

void control_on_request(void *context, const char *viewer)
{
    struct error err;
    if (give(context, viewer, &err) < 0)
        log_line("%s", err.message);
}

void control_enforce(struct keeper *keeper)
{
    if (is_shared(keeper))
        record(keeper, NULL);
    apply(keeper);
}

void control_describe(const struct keeper *keeper, struct sandbox_status *status)
{
    struct control_state state = recorded(keeper);
    status->control = state.human ? "human" : "agent";
    status->shared_control = state.shared;
}

static void answer(void *context, struct channel *client, json_t *arguments)
{
    const struct keeper *keeper = context;
    struct control_state state = recorded(keeper);
    const char *detail = "the display did not answer, so its clipboard is not yet emptied";
    channel_reply(client, json_pack("{ss ss so* so* ss*}", "name", keeper->guest.site.name, "control",
                                    state.human ? "human" : "agent", "shared_control",
                                    state.shared ? json_true() : NULL, "handed_back_ms",
                                    state.returned_ms ? json_integer(state.returned_ms) : NULL, "detail",
                                    hand_back.clipboard_is_left && !state.human ? detail : NULL));
}

void control_handle(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_control, args, arguments);
    struct error err;
    if (args.who && give(keeper, streq(args.who, "human") ? "" : NULL, &err) < 0)
        channel_fail(client, &err);
    else if (args.who && hand_back.deadline)
        waiters_add(&hand_back.clients, client, arguments, answer, keeper);
    else
        answer(keeper, client, arguments);
}
