/* Joins a request to a keeper's table of commands, for an API that says how things look on the wire. */
#pragma once

#include "lib/base/json.h"
#include "lib/http/server.h"
#include "lib/io/mux.h"

enum {
    COMMAND_CALL_MS = 30000 /* for what the keeper answers at once */
};

/* JSON is borrowed. Whatever gets the exchange gives it up. */
struct command_format {
    void (*refuse)(struct exchange *exchange, const struct error *err);
    /* `command` has `id`, and perhaps `pid` and `tty`. Returns the answer's body. */
    struct stream *(*begin)(struct exchange *exchange, json_t *command);
    void (*output)(struct stream *body, const char *source, const char *base64);
    /* With what `exec` answers, or `err`. */
    void (*end)(struct stream *body, json_t *result, const struct error *err);
    void (*keep_alive)(struct stream *body);
    const char *terminal; /* the `source` of a terminal's output */
};

/* Each of these takes over the exchange, `keeper` (from perform_connect()) and `request`. */

/* Streams a command_start or a command_attach, which is cancelled if the client leaves. */
void command_follow(struct exchange *exchange, struct mux *keeper, json_t *request,
                    const struct command_format *format, int64_t keep_alive_ms);

typedef void command_answer_fn(struct exchange *exchange, json_t *result, const struct error *err);
/* A command_control or a command_list. */
void command_call(struct exchange *exchange, struct mux *keeper, json_t *request, command_answer_fn *answer);
/* A `dial`, to whose port the request is then passed. `refuse` gets only a failure. */
void command_dial(struct exchange *exchange, struct mux *keeper, json_t *request, command_answer_fn *refuse);
/* A command_input of these bytes. */
void command_give(struct exchange *exchange, struct mux *keeper, json_t *request, const struct buf *bytes,
                  command_answer_fn *answer);
/* A command_input or a file_put of the request's unclaimed body, which may lie unread for `stall_ms`. */
void command_upload(struct exchange *exchange, struct mux *keeper, json_t *request, int64_t stall_ms,
                    command_answer_fn *answer);
