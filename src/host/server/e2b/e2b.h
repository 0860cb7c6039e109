/*
 * The E2B API. Its control plane wants the key. Calls into a sandbox, which E2B's `envd` would serve, want
 * that sandbox's access token instead, and are the rows of a table in e2b_methods.c.
 */
#pragma once

#include "host/server/core/reply.h"
#include "host/server/e2b/e2b_fields.h"
#include "lib/io/mux.h"
#include "model/protocol/guest_files.h"

/* A link to agent's home. */
#define E2B_HOME "/home/user"

/* A call into a sandbox, admitted and connected. It lasts until it is answered, or the client leaves. */
struct e2b_call {
    struct exchange *exchange; /* NULL once a stream has begun. Its watch is the call's */
    char *sandbox;
    const char *user;   /* as the guest knows it: agent or root */
    json_t *request;    /* the message; NULL for E2B_PLAIN */
    int64_t timeout_ms; /* Connect-Timeout-Ms, or 0. The method or e2b_ask() enforces it */
    struct mux *keeper;
    struct stream *out; /* once a stream has begun. Send only while it has room */

    /* The method may set these. */
    struct channel *channel; /* cancelled when the call ends, so clear it in its done callback */
    void *state;
    void (*writable)(void *call);           /* `out` may have room again */
    void (*cleanup)(struct e2b_call *call); /* the call is ending, for whatever reason */

    /* Not for the method. */
    const struct e2b_method *method;
    struct timer *pulse;
    int64_t pulse_ms;
    void (*answered)(struct e2b_call *call, json_t *result);
};

typedef void e2b_method_fn(struct e2b_call *call);

struct e2b_method {
    const char *verb, *path;
    enum {
        E2B_UNARY,
        E2B_STREAM, /* one request, and many messages in answer */
        E2B_PLAIN,  /* not Connect: the body is unclaimed, and the user is the query's `username` */
    } kind;
    e2b_method_fn *handle;
    const struct record *shape; /* of its message; for E2B_PLAIN, of its query */
    const char *op;             /* for a `handle` that serves several: what it asks of the guest */
};

/* Functions that take JSON to send steal it. These four end the call. */

/* The answer to a unary or plain call, where NULL is {}; or, with NULL, the good end of a stream. */
void e2b_reply(struct e2b_call *call, json_t *message);
/* In the form that the call's kind has. ERR_UNAVAILABLE tells an SDK that the sandbox is not running. */
void e2b_fail(struct e2b_call *call, const struct error *err);
void e2b_reject(struct e2b_call *call, const char *why); /* that, for an argument that is invalid */
/* With no answer: for a plain method that has given the exchange up itself, or passed it on. */
void e2b_release(void *context);

/* A message of a stream. The first begins it, and the keep-alives that fill its silences. */
void e2b_send(struct e2b_call *call, json_t *message);
/* For a method that has taken the exchange from its call: begins a stream, and writes to one. */
struct stream *e2b_open_stream(struct exchange *exchange);
void e2b_write_envelope(struct stream *body, uint8_t flags, json_t *stolen);

/* Calls the keeper. A failure fails the call. `answered` borrows the result; NULL replies with {}. */
void e2b_ask(struct e2b_call *call, json_t *request, int64_t milliseconds,
             void (*answered)(struct e2b_call *call, json_t *result));

/* The absolute form of a path that may be relative, begin with ~, or be empty or NULL. To be freed. */
char *e2b_path(const struct e2b_call *call, const char *path);
/* HOME, and PWD so that a shell keeps the name of `cwd`, under a command's `envs`, which may be NULL. */
json_t *e2b_env(const struct e2b_call *call, const char *cwd, json_t *envs);

/* The status with which a plain call fails. */
int e2b_plain_status(const struct error *err);
/* {"code": STATUS, "message"}, as all but Connect calls fail. */
void e2b_reply_error(struct exchange *exchange, int status, const struct error *err);

/* e2b_process.c: the service process.Process. */
e2b_method_fn e2b_process_start, e2b_process_connect, e2b_process_list, e2b_process_update, e2b_process_input,
    e2b_process_signal, e2b_process_close_stdin;
/* e2b_files.c: GET and POST /files. */
e2b_method_fn e2b_download, e2b_upload;
/* e2b_filesystem.c: the service filesystem.Filesystem. */
e2b_method_fn e2b_describe_entry, e2b_move, e2b_remove, e2b_list_dir, e2b_watch_dir, e2b_create_watcher,
    e2b_use_watcher;

/* A request to the guest about a path as the caller gave it, to be done as the call's user. */
json_t *e2b_file_request(const struct e2b_call *call, const char *op, struct guest_file file);
#define FILE_REQUEST(call, op, ...) e2b_file_request(call, op, (struct guest_file){__VA_ARGS__})
/* The last component of a path. */
const char *e2b_file_name(const char *path);
/* gunzip.c: takes over `compressed`. The result breaks if that does, or is not whole gzip members. */
struct stream *gunzip_stream(struct stream *compressed);
