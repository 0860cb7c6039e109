#include "confined/keeper/commands/operations.h"

#include "confined/keeper/commands/command.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/operations/operations.h"
#include "model/protocol/guest.h"

enum {
    COMMANDS_MAX = 1024,
    CALLERS_MAX = 64,            /* readers and writers of one command */
    DESCRIPTIONS_MAX = 64 << 20, /* so that a list of all fits in one answer */
};

/* What command_list tells of how one was started. */
static const struct param shown[] = {{"argv"}, {"shell"}, {"env"}, {"cwd"}, {"user"}, {"tty"}, {"tag"}, {0}};

struct listing {
    size_t weight;
    struct args_command_start options;
};

static size_t listed_count, listed_weight;

void command_forward(struct keeper *keeper, struct channel *client, const char *operation, json_t *arguments)
{
    command_start(keeper,
                  &(struct command_plan){guest_request(operation, json_copy(arguments)), .client = client});
}

/* The arguments of `exec` are among those of command_start, and the guest's have the same names. */
static struct command_plan plan_exec(const json_t *arguments, const struct args_command_start *options,
                                     bool detach)
{
    struct guest_control terminal = {.rows = options->rows ?: 24, .columns = options->columns ?: 80};
    RECORD_FROM(guest_exec, exec, arguments);
    exec.tty = options->tty ? &terminal : NULL;
    exec.detach = detach;
    exec.announce = true;
    return (struct command_plan){guest_request("exec", record_write(&guest_exec_record, &exec)),
                                 exec.timeout_ms};
}

void handle_exec(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_command_start, options, arguments);
    struct command_plan plan = plan_exec(arguments, &options, options.detach);
    plan.client = client;
    command_start(keeper, &plan);
}

static void on_ended(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct listing *listing = context;
    listed_count--;
    listed_weight -= listing->weight;
    record_clear(&listing->options);
}

void handle_command_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    AUTO_JSON json_t *description = params_select(shown, arguments, false);
    AUTO_FREE char *text = json_dumps(description, JSON_COMPACT);
    size_t weight = strlen(text) + json_count_values(text, strlen(text)) * JSON_BYTES_PER_VALUE;
    if (listed_count == COMMANDS_MAX || listed_weight + weight > DESCRIPTIONS_MAX) {
        struct error err;
        fail(&err, ERR_UNAVAILABLE, "a sandbox runs at most %d commands, with %d MiB of arguments in all",
             COMMANDS_MAX, DESCRIPTIONS_MAX >> 20);
        error_hint(&err, "end some of them");
        channel_fail(client, &err);
        return;
    }
    struct listing *listing = NEW(struct listing);
    record_read(&args_command_start_record, arguments, &listing->options, NULL);
    listed_count++;
    listed_weight += listing->weight = weight;
    struct command_plan plan = plan_exec(arguments, &listing->options, false);
    plan.takes_input = listing->options.stdin_data;
    plan.description = TAKE(description);
    plan.done = on_ended;
    plan.context = listing;
    command_add_caller(command_start(keeper, &plan), client, listing->options.detach ? AS_READER : AS_OWNER);
}

/* NULL unless command_start began it, and it runs. */
static const struct args_command_start *options_of(const struct command *command)
{
    const struct listing *listing = command->plan.context;
    return command->plan.description && command->pid && command->guest ? &listing->options : NULL;
}

/* Answers the client if there is none. */
static struct command *find(struct channel *client, const json_t *arguments, size_t callers_max)
{
    RECORD_FROM(args_command_attach, which, arguments);
    struct command *command;
    TAILQ_FOREACH(command, &commands, link) {
        const struct args_command_start *options = options_of(command);
        if (options && (which.id         ? streq(which.id, command->id)
                        : which.pid >= 0 ? which.pid == command->pid
                                         : which.tag && options->tag && streq(which.tag, options->tag)))
            break;
    }
    if (command && command->caller_count < callers_max)
        return command;
    struct error err;
    if (command)
        fail(&err, ERR_UNAVAILABLE, "the command has its limit of %d readers and writers", CALLERS_MAX);
    else if (!which.id && which.pid >= 0)
        fail(&err, ERR_NOT_FOUND, "no running command has the pid %lld", (long long)which.pid);
    else
        fail(&err, ERR_NOT_FOUND, "no running command has the %s \"%.100s\"", which.id ? "id" : "tag",
             which.id ?: which.tag ?: "");
    channel_fail(client, &err);
    return NULL;
}

void handle_command_attach(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct command *command = find(client, arguments, CALLERS_MAX);
    if (command)
        command_add_caller(command, client, AS_READER);
}

void handle_command_input(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_command_input, args, arguments);
    struct command *command = find(client, arguments, CALLERS_MAX);
    if (command)
        command_add_caller(command, client, args.end ? AS_LAST_WRITER : AS_WRITER);
}

void handle_command_control(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(guest_control, control, arguments);
    struct command *command = find(client, arguments, SIZE_MAX);
    if (command && control.rows && !options_of(command)->tty) {
        channel_fail(client, FAILURE(ERR_INVALID_ARGUMENT, "the command has no terminal to resize"));
    } else if (command) {
        channel_send(command->guest, record_write(&guest_control_record, &control));
        channel_reply(client, NULL);
    }
}

void handle_command_list(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    json_t *list = json_array();
    struct command *command;
    TAILQ_FOREACH(command, &commands, link) {
        if (!options_of(command))
            continue;
        json_t *entry = json_pack("{s:s, s:I}", "id", command->id, "pid", (json_int_t)command->pid);
        json_object_update(entry, command->plan.description);
        json_array_append_new(list, entry);
    }
    channel_reply(client, json_pack("{s:o}", "commands", list));
}
