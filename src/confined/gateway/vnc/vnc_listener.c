/*
 * All callers come from 127.0.0.1, so locking out an address would lock out the user. Instead, after a wrong
 * guess every verdict is late, since a prompt one for the right password would give the others away. A caller
 * keeps its place until its verdict even if it hangs up, and while too many wait no more are accepted.
 */
#include "confined/gateway/vnc/viewers.h"

#include "lib/http/token.h"
#include "lib/io/listener.h"

#include <nettle/base16.h>
#include <nettle/base64.h>

enum {
    ANSWER_MS = 60000, /* a client asks its user for the password after it has connected */
    CALLERS_MAX = 128,
    GUESSES_MAX = 32,
    VERDICT_DELAY_MS = 500,
    SUSPICION_MS = 10000,
};

struct caller {
    TAILQ_ENTRY(caller) link;
    struct vnc_listener *server;
    struct stream *stream;
    struct rfb_handshake handshake;
    struct timer *timer;
    bool has_guessed; /* and waits for the verdict */
};

struct vnc_listener {
    struct viewers *viewers;
    struct listener *listener;
    char password[RFB_PASSWORD_LENGTH + 1];
    TAILQ_HEAD(, caller) callers; /* all but those who wait for a verdict, oldest first */
    size_t caller_count, guess_count;
    int64_t suspicious_until;
};

static void enlist(struct caller *caller)
{
    TAILQ_INSERT_TAIL(&caller->server->callers, caller, link);
    caller->server->caller_count++;
}

static void unlist(struct caller *caller)
{
    TAILQ_REMOVE(&caller->server->callers, caller, link);
    caller->server->caller_count--;
}

static void dismiss(struct caller *caller)
{
    unlist(caller);
    stream_abort(caller->stream);
    timer_destroy(caller->timer);
    free(caller);
}

static void give_verdict(struct caller *caller)
{
    struct vnc_listener *server = caller->server;
    caller->has_guessed = false;
    enlist(caller);
    listener_enable(server->listener, --server->guess_count < GUESSES_MAX);

    struct error err;
    const char *refusal = NULL;
    if (!rfb_handshake_knows(&caller->handshake, server->password)) {
        refusal = "wrong password; `hutch status` prints the current display_url";
        server->suspicious_until = loop_now() + SUSPICION_MS;
    } else if (viewers_check_room(server->viewers, PERSON_VNC, &err) < 0) {
        refusal = err.message;
    }
    AUTO_BUF struct buf verdict = {0};
    rfb_handshake_conclude(&caller->handshake, refusal, &verdict);
    stream_write(caller->stream, verdict.data, verdict.length);
    if (refusal) {
        timer_start(caller->timer, ANSWER_MS);
        stream_wake(caller->stream);
    } else {
        viewers_seat_vnc(server->viewers, TAKE(caller->stream), &caller->handshake);
        dismiss(caller);
    }
}

static void on_timer(void *context)
{
    struct caller *caller = context;
    if (caller->has_guessed)
        give_verdict(caller);
    else
        dismiss(caller);
}

static void await_verdict(struct caller *caller)
{
    struct vnc_listener *server = caller->server;
    caller->has_guessed = true;
    unlist(caller);
    listener_enable(server->listener, ++server->guess_count < GUESSES_MAX);
    timer_start(caller->timer, loop_now() < server->suspicious_until ? VERDICT_DELAY_MS : 0);
}

static void on_change(void *context)
{
    struct caller *caller = context;
    if (caller->has_guessed)
        return;
    const char *data;
    size_t length = stream_peek(caller->stream, &data);
    AUTO_BUF struct buf answer = {0};
    size_t taken = rfb_handshake_feed(&caller->handshake, data, length, &answer);
    stream_write(caller->stream, answer.data, answer.length);
    /* One that was refused stays listed until it hangs up, so that those are capped as well. */
    bool refused = caller->handshake.step == RFB_FAILED;
    stream_consume(caller->stream, refused ? length : taken);
    if (refused)
        stream_end(caller->stream);
    if (caller->handshake.step == RFB_AWAITS_VERDICT) {
        await_verdict(caller);
    } else if (stream_ended(caller->stream) && stream_queued(caller->stream) == 0) {
        stream_close(TAKE(caller->stream));
        dismiss(caller);
    }
}

static void on_connection(void *context, int fd)
{
    struct vnc_listener *server = context;
    for (struct caller *oldest = TAILQ_FIRST(&server->callers), *next; server->caller_count >= CALLERS_MAX;
         oldest = next) {
        next = TAILQ_NEXT(oldest, link);
        dismiss(oldest);
    }
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){
        .server = server, .stream = stream_from_fd(fd), .timer = timer_after(ANSWER_MS, on_timer, caller)};
    enlist(caller);
    AUTO_BUF struct buf version = {0};
    rfb_handshake_begin(&caller->handshake, true, &version);
    stream_write(caller->stream, version.data, version.length);
    stream_watch(caller->stream, on_change, caller);
}

/* Eight hex digits would hold 32 bits. These characters hold 48, and need no escaping in a URL. */
static void derive_password(char *password, const uint8_t *secret, size_t secret_size)
{
    struct token token = token_derive(secret, secret_size, "vnc");
    uint8_t bytes[TOKEN_LENGTH / 2];
    size_t length;
    struct base16_decode_ctx hex;
    base16_decode_init(&hex);
    base16_decode_update(&hex, &length, bytes, TOKEN_LENGTH, token.text);
    struct base64_encode_ctx base64;
    base64url_encode_init(&base64);
    base64_encode_update(&base64, password, RFB_PASSWORD_LENGTH * 6 / 8, bytes);
}

struct vnc_listener *vnc_listener_create(int listen_fd, const uint8_t *secret, size_t secret_size,
                                         struct viewers *viewers)
{
    struct vnc_listener *server = NEW(struct vnc_listener);
    server->viewers = viewers;
    server->listener = listener_create(listen_fd, on_connection, server);
    derive_password(server->password, secret, secret_size);
    TAILQ_INIT(&server->callers);
    return server;
}

const char *vnc_listener_password(const struct vnc_listener *server)
{
    return server->password;
}
