/*
 * The keeper holds each command's channel to the guest, and clients come and go. Output moves at the pace
 * of the slowest reader, and is dropped while there is none. Writers take turns, so inputs never mix.
 */
#include "confined/keeper/commands/operations.h"

#include "confined/keeper/commands/overdue.h"
#include "host/sandbox/client.h"
#include "lib/base/text.h"
#include "lib/io/relay.h"

#include <errno.h>
#include <sys/queue.h>

enum {
    COMMANDS_MAX = 1024,
    CALLERS_MAX = 64,            /* readers and writers of one command */
    DESCRIPTIONS_MAX = 64 << 20, /* so that a list of all fits in one answer */
};

struct caller {
    TAILQ_ENTRY(caller) link;
    struct command *command;
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
    bool writes;
    bool ends_input; /* a writer, after its bytes */
    bool owns;       /* a reader whose cancelling ends the command */
};

struct command {
    TAILQ_ENTRY(command) link;
    TAILQ_HEAD(, caller) callers;
    size_t caller_count;
    struct keeper *keeper;
    json_t *description;
    size_t weight;
    struct channel *guest; /* NULL once it has answered, with `result` or `failure` */
    struct stream *lanes[LANE_COUNT];
    struct overdue *overdue;
    bool announced, input_ended;
    json_t *result;
    struct error failure;
};

static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);
static size_t command_count, total_weight;

static void remove_caller(struct caller *caller)
{
    TAILQ_REMOVE(&caller->command->callers, caller, link);
    caller->command->caller_count--;
    FOR_EACH(lane, caller->lanes)
        stream_close(*lane);
    free(caller);
}

static void destroy(struct command *command)
{
    struct error over;
    fail(&over, ERR_NOT_FOUND, "the command has ended");
    for (struct caller *caller = TAILQ_FIRST(&command->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, link);
        if (caller->writes)
            channel_fail(caller->channel, &over);
        else
            channel_answer(caller->channel, command->result, command->result ? NULL : &command->failure);
        remove_caller(caller);
    }
    channel_cancel(command->guest);
    overdue_destroy(command->overdue);
    FOR_EACH(lane, command->lanes)
        stream_abort(*lane);
    TAILQ_REMOVE(&commands, command, link);
    command_count--;
    total_weight -= command->weight;
    json_decref(command->description);
    json_decref(command->result);
    free(command);
}

/* Returns whether the lane is drained. */
static bool pass_output(struct command *command, int lane)
{
    const char *data;
    size_t length = stream_peek(command->lanes[lane], &data);
    struct caller *caller;
    TAILQ_FOREACH(caller, &command->callers, link)
        if (!caller->writes && stream_room(caller->lanes[lane]) == 0)
            return length == 0;
    TAILQ_FOREACH(caller, &command->callers, link)
        if (!caller->writes)
            stream_write(caller->lanes[lane], data, length);
    stream_consume(command->lanes[lane], length);
    return true;
}

static void end_input(struct command *command)
{
    command->input_ended = true;
    stream_end(command->lanes[LANE_MAIN]);
}

/* Returns whether the writer has had its answer. */
static bool pass_input(struct command *command, struct caller *writer)
{
    struct stream *from = writer->lanes[LANE_MAIN];
    const char *data;
    struct error err;
    if (command->input_ended && stream_peek(from, &data) > 0) {
        fail(&err, ERR_INVALID_ARGUMENT, "the command's stdin is closed");
        error_hint(&err, "start it with stdin set to true");
        channel_fail(writer->channel, &err);
        return true;
    }
    stream_move(from, command->lanes[LANE_MAIN]);
    if (!stream_ended(from))
        return false;
    if (writer->ends_input && !stream_error(from))
        end_input(command);
    channel_answer(writer->channel, NULL, stream_error(from));
    return true;
}

static void step(void *context)
{
    struct command *command = context;
    for (struct caller *caller = TAILQ_FIRST(&command->callers), *next; caller; caller = next) {
        next = TAILQ_NEXT(caller, link);
        if (!caller->writes)
            continue;
        if (!pass_input(command, caller))
            break;
        remove_caller(caller);
    }
    bool drained = true;
    for (int lane = 0; command->announced && lane < LANE_COUNT; lane++)
        drained &= pass_output(command, lane);
    /* The guest sends all output before its answer. */
    if (!command->guest && drained)
        destroy(command);
}

static void on_caller_left(void *context, json_t *result, const struct error *err)
{
    struct caller *caller = context;
    struct command *command = caller->command;
    bool ends = caller->owns && err->errnum == ECANCELED && command->guest;
    FOR_EACH(lane, caller->lanes)
        stream_abort(TAKE(*lane));
    remove_caller(caller);
    if (ends) {
        fail(&command->failure, ERR_UNAVAILABLE, "the command was ended, as its caller hung up");
        destroy(command);
    } else {
        stream_wake(command->lanes[LANE_MAIN]);
    }
}

static struct caller *add_caller(struct command *command, struct channel *channel)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.command = command, .channel = channel};
    TAILQ_INSERT_TAIL(&command->callers, caller, link);
    command->caller_count++;
    channel_watch(channel, NULL, on_caller_left, caller);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_watch(caller->lanes[lane] = channel_lane(channel, lane), step, command);
    return caller;
}

static void introduce(const struct command *command, struct channel *reader)
{
    const json_t *all = command->description;
    channel_send(reader, json_pack("{s:O, s:O*, s:O*}", "id", json_object_get(all, "id"), "pid",
                                   json_object_get(all, "pid"), "tty", json_object_get(all, "tty")));
}

static void announce(struct command *command)
{
    command->announced = true;
    struct caller *caller;
    TAILQ_FOREACH(caller, &command->callers, link)
        introduce(command, caller->channel);
}

static void on_guest_message(void *context, json_t *message)
{
    struct command *command = context;
    int64_t pid = json_get_integer(message, "pid", 0);
    if (command->announced || pid <= 0 || pid > INT32_MAX)
        return;
    json_object_set_new(command->description, "pid", json_integer(pid));
    announce(command);
    step(command);
}

static void on_guest_answered(void *context, json_t *result, const struct error *err)
{
    struct command *command = context;
    command->guest = NULL;
    overdue_destroy(TAKE(command->overdue));
    command->result = json_incref(result);
    if (err && !keeper_refusal(command->keeper, &command->failure))
        command->failure = *err;
    if (result && !command->announced) /* the program could not be run */
        announce(command);
    step(command);
}

static void on_overdue(void *context)
{
    struct command *command = context;
    AUTO_JSON json_t *result = overdue_answer();
    channel_cancel(command->guest);
    on_guest_answered(command, result, NULL);
}

static json_t *describe(json_t *arguments)
{
    static const char *const shown[] = {"argv", "shell", "env", "cwd", "user", "tty", "tag"};
    /* A respawned keeper must not give out the ids of the last. */
    static int64_t last_id;
    int64_t now = loop_wall_clock();
    last_id = now > last_id ? now : last_id + 1;
    json_t *description = json_pack("{s:o}", "id", json_sprintf("%llx", (long long)last_id));
    FOR_EACH(key, shown)
        json_object_set(description, *key, json_object_get(arguments, *key));
    return description;
}

static size_t weigh(const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    return strlen(text) + json_count_values(text, strlen(text)) * JSON_BYTES_PER_VALUE;
}

void handle_command_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    AUTO_JSON json_t *description = describe(arguments);
    size_t weight = weigh(description);
    if (command_count == COMMANDS_MAX || total_weight + weight > DESCRIPTIONS_MAX) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "a sandbox runs at most %d commands, with %d MiB of arguments in all",
             COMMANDS_MAX, DESCRIPTIONS_MAX >> 20);
        error_hint(&err, "end some of them");
        channel_fail(client, &err);
        return;
    }
    json_t *request = keeper_exec_request(arguments);
    json_object_del(request, "detach");
    json_object_set_new(request, "announce", json_true());
    struct command *command = NEW(struct command);
    *command = (struct command){.keeper = keeper,
                                .description = TAKE(description),
                                .weight = weight,
                                .guest = channel_open(keeper->guest.mux, request)};
    command->overdue = overdue_watch(arguments, command->lanes, on_overdue, command);
    TAILQ_INIT(&command->callers);
    TAILQ_INSERT_TAIL(&commands, command, link);
    command_count++;
    total_weight += weight;
    channel_watch(command->guest, on_guest_message, on_guest_answered, command);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_watch(command->lanes[lane] = channel_lane(command->guest, lane), step, command);
    if (!json_get_bool(arguments, "stdin"))
        end_input(command);
    add_caller(command, client)->owns = !json_get_bool(arguments, "detach");
}

static bool is_running(const struct command *command)
{
    return command->announced && command->guest;
}

/* Answers the client if there is none. */
static struct command *find(struct channel *client, const json_t *arguments, size_t callers_max)
{
    const char *key = json_object_get(arguments, "id")    ? "id"
                      : json_object_get(arguments, "pid") ? "pid"
                                                          : "tag";
    const json_t *wanted = json_object_get(arguments, key);
    struct command *command;
    TAILQ_FOREACH(command, &commands, link)
        if (is_running(command) && json_equal(wanted, json_object_get(command->description, key)))
            break;
    if (command && command->caller_count < callers_max)
        return command;
    struct error err;
    AUTO_FREE char *text = json_dumps(wanted ?: json_null(), JSON_ENCODE_ANY);
    if (command)
        fail(&err, ERR_UNAVAILABLE, "the command has its limit of %d readers and writers", CALLERS_MAX);
    else
        fail(&err, ERR_NOT_FOUND, "no running command has the %s %.100s", key, text);
    channel_fail(client, &err);
    return NULL;
}

void handle_command_attach(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct command *command = find(client, arguments, CALLERS_MAX);
    if (command)
        introduce(command, add_caller(command, client)->channel);
}

void handle_command_input(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct command *command = find(client, arguments, CALLERS_MAX);
    if (!command)
        return;
    struct caller *writer = add_caller(command, client);
    writer->writes = true;
    writer->ends_input = json_get_bool(arguments, "end");
}

void handle_command_control(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct command *command = find(client, arguments, SIZE_MAX);
    if (!command)
        return;
    struct error err;
    if (json_object_get(arguments, "rows") && !json_get_bool(command->description, "tty")) {
        fail(&err, ERR_INVALID_ARGUMENT, "the command has no terminal to resize");
        channel_fail(client, &err);
    } else {
        channel_send(command->guest, json_incref(arguments));
        channel_reply(client, NULL);
    }
}

void handle_command_list(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    json_t *list = json_array();
    struct command *command;
    TAILQ_FOREACH(command, &commands, link)
        if (is_running(command))
            json_array_append(list, command->description);
    channel_reply(client, json_pack("{s:o}", "commands", list));
}
