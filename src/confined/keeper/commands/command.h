/*
 * A command: one request to the guest with its lanes, whoever starts it. Most run a program; the rest move
 * files or connect to a port. It lasts until the guest has answered and its output has been passed on.
 */
#pragma once

#include "confined/keeper/commands/head_tail.h"
#include "confined/keeper/core/keeper.h"
#include "lib/io/steps.h"

#include <sys/queue.h>

enum {
    SILENCE_MS = 10000 /* a guest that takes longer over a ping is silent, and not just busy */
};

struct command;

struct command_plan {
    json_t *request;     /* stolen */
    int64_t timeout_ms;  /* that of an `exec`: if the guest does not end it then, we answer in its place */
    int64_t deadline_ms; /* or else, if set, the time after which it fails */

    /* Optional. It gets the status, and ends the command by leaving. */
    struct channel *client;
    /* Makes its result instead, or returns NULL and fills `err`. Without this, it has the lanes too. */
    json_t *(*conclude)(const struct command *command, struct error *err);
    json_t *arguments; /* borrowed, and kept for that */

    /* Unless the client has the lanes: the input, and then what writers give if it `takes_input`. */
    const char *input;
    size_t input_length;
    bool takes_input;
    size_t head_max, tail_max; /* how much of each lane to keep */
    bool merges;               /* both lanes are kept as LANE_MAIN */
    json_t *description;       /* stolen. With one, callers can come and go */

    channel_done_fn *done; /* optional. The result is hostile, and the command is freed afterwards */
    void *context;
};

struct command {
    char id[24];
    int64_t pid; /* 0 until the guest has told */
    struct command_plan plan;
    struct head_tail output[LANE_COUNT];
    struct channel *guest; /* NULL once it has a status, which is `result` or else `failure` */
    json_t *result;
    struct error failure;
    size_t caller_count;
    TAILQ_ENTRY(command) link;

    /* The rest is command.c's own. */
    struct keeper *keeper;
    TAILQ_HEAD(, command_caller) callers;
    struct stream *lanes[LANE_COUNT];
    struct relay *relays[LANE_COUNT]; /* which own the lanes, if a client has them */
    struct timer *timer;
    struct channel *ping;
    int64_t overdue_ms;
    bool announced, input_ended;
};

enum caller_role {
    AS_READER,
    AS_OWNER, /* a reader whose cancelling ends the command */
    AS_WRITER,
    AS_LAST_WRITER, /* the input ends after its bytes */
};

extern TAILQ_HEAD(command_list, command) commands;

struct command *command_start(struct keeper *keeper, const struct command_plan *plan);
/* The same as a step, which cancelling the steps ends. The command lasts until `next` returns. */
struct command *command_await(struct keeper *keeper, struct command_plan plan, struct steps *steps,
                              channel_done_fn *next);
/* Takes over `channel`, for a command that has a description. */
void command_add_caller(struct command *command, struct channel *channel, enum caller_role role);

/* The error for a guest that has not answered for this long. Returns -1. */
int fail_for_silence(const struct keeper *keeper, int64_t milliseconds, struct error *err);
