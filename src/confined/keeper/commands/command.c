/* Output moves at the pace of the slowest reader. Writers take turns, so inputs never mix. */
#include "confined/keeper/commands/command.h"

#include "lib/io/relay.h"
#include "model/placement.h"
#include "model/protocol/guest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    FIRST_CHECK_MS = 2000,
    TICK_MS = 500,
    OVERDUE_MS = 4000, /* past the timeout; the guest takes 1 s for a command that ignores TERM */
    EXIT_TIMED_OUT = 124,
};

struct command_caller {
    TAILQ_ENTRY(command_caller) link;
    struct command *command;
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
    enum caller_role role;
};

struct command_list commands = TAILQ_HEAD_INITIALIZER(commands);

static bool is_relayed(const struct command *command)
{
    return command->plan.client && !command->plan.conclude;
}

static bool reads(const struct command_caller *caller)
{
    return caller->role == AS_READER || caller->role == AS_OWNER;
}

static void remove_caller(struct command_caller *caller)
{
    TAILQ_REMOVE(&caller->command->callers, caller, link);
    caller->command->caller_count--;
    FOR_EACH(lane, caller->lanes)
        stream_close(*lane);
    free(caller);
}

/* Ends the request. Relays may outlast it, and the last of them comes here again. */
static void command_cancel(void *context)
{
    struct command *command = context;
    channel_cancel(TAKE(command->guest));
    channel_cancel(TAKE(command->ping));
    timer_destroy(TAKE(command->timer));
    if (command->relays[LANE_MAIN] || command->relays[LANE_STDERR])
        return;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        stream_abort(command->lanes[lane]);
        head_tail_clear(&command->output[lane]);
    }
    TAILQ_REMOVE(&commands, command, link);
    json_decref(command->plan.description);
    json_decref(command->plan.arguments);
    json_decref(command->result);
    free(command);
}

/* Gives the status to all who wait for it. */
static void finish(struct command *command)
{
    if (command->result && command->plan.conclude) {
        json_t *concluded = command->plan.conclude(command, &command->failure);
        json_decref(command->result);
        command->result = concluded;
    }
    const struct error *err = command->result ? NULL : &command->failure;
    const struct error *over = FAILURE(ERR_NOT_FOUND, "the command has ended");
    for (struct command_caller *caller = TAILQ_FIRST(&command->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, link);
        channel_answer(caller->channel, command->result, reads(caller) ? err : over);
        remove_caller(caller);
    }
    if (command->plan.client)
        channel_answer(command->plan.client, command->result, err);
    if (command->plan.done)
        command->plan.done(command->plan.context, command->result, err);
    command_cancel(command);
}

/* Returns whether the lane is drained. */
static bool pass_output(struct command *command, int lane)
{
    const char *data;
    size_t length = stream_peek(command->lanes[lane], &data);
    struct command_caller *caller;
    TAILQ_FOREACH(caller, &command->callers, link)
        if (reads(caller) && stream_room(caller->lanes[lane]) == 0)
            return length == 0;
    TAILQ_FOREACH(caller, &command->callers, link)
        if (reads(caller))
            stream_write(caller->lanes[lane], data, length);
    head_tail_add(&command->output[command->plan.merges ? LANE_MAIN : lane], data, length);
    stream_consume(command->lanes[lane], length);
    /* A program's output comes before its answer, but a file's content may follow it. */
    return !command->plan.head_max || !command->result || stream_ended(command->lanes[lane]);
}

static void end_input(struct command *command)
{
    command->input_ended = true;
    stream_end(command->lanes[LANE_MAIN]);
}

/* Returns whether the writer has had its answer. */
static bool pass_input(struct command *command, struct command_caller *writer)
{
    struct stream *from = writer->lanes[LANE_MAIN];
    struct error err;
    if (command->input_ended && stream_peek(from, NULL) > 0) {
        fail(&err, ERR_INVALID_ARGUMENT, "the command's stdin is closed");
        error_hint(&err, "start it with stdin set to true");
        channel_fail(writer->channel, &err);
        return true;
    }
    stream_move(from, command->lanes[LANE_MAIN]);
    if (!stream_ended(from))
        return false;
    if (writer->role == AS_LAST_WRITER && !stream_error(from))
        end_input(command);
    channel_answer(writer->channel, NULL, stream_error(from));
    return true;
}

static void step(void *context)
{
    struct command *command = context;
    for (struct command_caller *caller = TAILQ_FIRST(&command->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, link);
        if (reads(caller))
            continue;
        if (!pass_input(command, caller))
            break;
        remove_caller(caller);
    }
    bool drained = true;
    for (int lane = 0; !is_relayed(command) && command->announced && lane < LANE_COUNT; lane++)
        drained &= pass_output(command, lane);
    if (command->guest || !drained)
        return;
    if (command->plan.head_max && command->result && stream_error(command->lanes[LANE_MAIN])) {
        command->failure = *stream_error(command->lanes[LANE_MAIN]);
        json_decref(TAKE(command->result));
    }
    finish(command);
}

static void introduce(const struct command *command, struct channel *reader)
{
    channel_send(reader, json_pack("{s:s, s:o*, s:O*}", "id", command->id, "pid",
                                   command->pid ? json_integer(command->pid) : NULL, "tty",
                                   json_object_get(command->plan.description, "tty")));
}

static void announce(struct command *command)
{
    struct command_caller *caller;
    TAILQ_FOREACH(caller, &command->callers, link)
        if (!command->announced)
            introduce(command, caller->channel);
    command->announced = true;
}

/* The only one tells of its process. Once that has begun, it outlasts a guest that stalls. */
static void on_guest_message(void *context, json_t *message)
{
    struct command *command = context;
    int64_t pid = json_get_integer(message, "pid", 0);
    if (command->pid || pid <= 0 || pid > INT32_MAX)
        return;
    command->pid = pid;
    channel_cancel(TAKE(command->ping));
    announce(command);
    step(command);
}

static void on_guest_answered(void *context, json_t *result, const struct error *err)
{
    struct command *command = context;
    command->guest = NULL;
    command->result = json_incref(result);
    if (err)
        command->failure = *err;
    else
        announce(command); /* if the program could not be run */
    step(command);
}

/* With `failure`, unless it `timed_out`. */
static void answer_in_its_place(struct command *command, bool timed_out)
{
    /* Before the lanes break, so that a guest that wakes ends the work. */
    channel_cancel(TAKE(command->guest));
    json_decref(command->result);
    command->result =
        timed_out ? RECORD_JSON(guest_exit, .exit_code = EXIT_TIMED_OUT, .timed_out = true) : NULL;
    for (int lane = 0; is_relayed(command) && lane < LANE_COUNT; lane++) {
        relay_cancel(TAKE(command->relays[lane]));
        command->lanes[lane] = NULL;
    }
    if (timed_out)
        announce(command);
    finish(command);
}

int fail_for_silence(const struct keeper *keeper, int64_t milliseconds, struct error *err)
{
    const char *name = keeper->guest.site.name;
    fail(err, ERR_UNAVAILABLE, "the guest of sandbox \"%s\" did not answer within %.3g s", name,
         (double)milliseconds / 1000);
    return error_hint(err, "`hutch stop %s` ends it and keeps its files; then start it again", name);
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct command *command = context;
    command->ping = NULL;
    if (err && err->code == ERR_TIMEOUT) {
        fail_for_silence(command->keeper, SILENCE_MS, &command->failure);
        answer_in_its_place(command, false);
    }
}

/* A command may be silent for ever, but a guest may not. A remote one has reconnect.c to watch it. */
static void check_guest(struct command *command)
{
    const struct guest_link *guest = &command->keeper->guest;
    if (!command->ping && site_provides(&guest->site, PROVIDES_DIRECT_LINK))
        command->ping =
            mux_call(guest->mux, guest_request("ping", json_object()), SILENCE_MS, on_pong, command);
}

/* The answer waits behind the output, so time during which a reader holds that back does not count. */
static bool is_overdue(struct command *command)
{
    command->overdue_ms += TICK_MS;
    FOR_EACH(lane, command->lanes)
        if ((is_relayed(command) || command->caller_count) && *lane && stream_peek(*lane, NULL) > 0)
            command->overdue_ms = 0;
    return command->overdue_ms >= OVERDUE_MS;
}

static void on_timer(void *context)
{
    struct command *command = context;
    if (command->plan.timeout_ms && !is_overdue(command)) {
        timer_start(command->timer, TICK_MS);
    } else if (command->plan.timeout_ms || command->plan.deadline_ms) {
        fail(&command->failure, ERR_TIMEOUT, "the sandbox did not finish the work in time");
        answer_in_its_place(command, command->plan.timeout_ms);
    } else if (is_relayed(command) && !command->pid) {
        check_guest(command);
    }
}

static void on_caller_left(void *context, json_t *result, const struct error *err)
{
    struct command_caller *caller = context;
    struct command *command = caller->command;
    bool ends = caller->role == AS_OWNER && err->errnum == ECANCELED && command->guest;
    FOR_EACH(lane, caller->lanes)
        stream_abort(TAKE(*lane));
    remove_caller(caller);
    if (ends) {
        fail(&command->failure, ERR_UNAVAILABLE, "the command was ended, as its caller hung up");
        finish(command);
    } else {
        stream_wake(command->lanes[LANE_MAIN]);
    }
}

void command_add_caller(struct command *command, struct channel *channel, enum caller_role role)
{
    struct command_caller *caller = NEW(struct command_caller);
    *caller = (struct command_caller){.command = command, .channel = channel, .role = role};
    TAILQ_INSERT_TAIL(&command->callers, caller, link);
    command->caller_count++;
    channel_watch(channel, NULL, on_caller_left, caller);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_watch(caller->lanes[lane] = channel_lane(channel, lane), step, command);
    if (reads(caller) && command->announced)
        introduce(command, channel);
}

static void on_client_message(void *context, json_t *message)
{
    struct command *command = context;
    RECORD_FROM(guest_control, control, message);
    channel_send(command->guest, json_incref(message));
    if (control.signal)
        check_guest(command);
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    command_cancel(context);
}

static void forget_relay(struct command *command, int lane)
{
    command->relays[lane] = NULL;
    command->lanes[lane] = NULL;
    if (!command->guest)
        command_cancel(command);
}

static void on_main_relayed(void *context)
{
    forget_relay(context, LANE_MAIN);
}

static void on_stderr_relayed(void *context)
{
    forget_relay(context, LANE_STDERR);
}

struct command *command_start(struct keeper *keeper, const struct command_plan *plan)
{
    static int64_t last_id; /* from the clock, as a respawned keeper must not give out the ids of the last */
    last_id = MAX(loop_wall_clock(), last_id + 1);
    struct command *command = NEW(struct command);
    *command = (struct command){.plan = *plan,
                                .guest = channel_open(keeper->guest.mux, plan->request),
                                .keeper = keeper,
                                .timer = timer_new(on_timer, command),
                                .announced = !plan->description};
    snprintf(command->id, sizeof(command->id), "%" PRIx64, (uint64_t)last_id);
    json_incref(plan->arguments);
    TAILQ_INIT(&command->callers);
    TAILQ_INSERT_TAIL(&commands, command, link);
    timer_start(command->timer, plan->timeout_ms ? plan->timeout_ms + TICK_MS : plan->deadline_ms ?: FIRST_CHECK_MS);
    channel_watch(command->guest, on_guest_message, on_guest_answered, command);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        command->output[lane] = (struct head_tail){plan->head_max, plan->tail_max};
        command->lanes[lane] = channel_lane(command->guest, lane);
        if (is_relayed(command))
            command->relays[lane] =
                relay_start(channel_lane(plan->client, lane), command->lanes[lane],
                            lane == LANE_MAIN ? on_main_relayed : on_stderr_relayed, command);
        else
            stream_watch(command->lanes[lane], step, command);
    }
    if (plan->input_length > 0)
        stream_write(command->lanes[LANE_MAIN], plan->input, plan->input_length);
    if (plan->client)
        channel_watch(plan->client, is_relayed(command) ? on_client_message : NULL, on_client_left, command);
    if (!is_relayed(command) && !plan->takes_input)
        end_input(command);
    return command;
}

struct command *command_await(struct keeper *keeper, struct command_plan plan, struct steps *steps,
                              channel_done_fn *next)
{
    plan.done = steps_resume;
    plan.context = steps;
    struct command *command = command_start(keeper, &plan);
    steps_await(steps, command_cancel, command, next);
    return command;
}
