/*
 * MCP's HTTP transport, at /mcp. Nothing is remembered between requests, so sessions outlive the server: the
 * URL names the sandbox, or else the session's id does. We send nothing unasked, so each answer is plain
 * JSON.
 */
#include "host/cmdline/starting.h"
#include "host/mcp/mcp.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "host/server/core/reply.h"
#include "host/server/router.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <inttypes.h>
#include <sys/queue.h>

#define SESSION_HEADER "Mcp-Session-Id"
#define NAME_PREFIX "mcp-"

enum {
    LEASE_MS = 30 * 60 * 1000,
    RENEWAL_MS = LEASE_MS / 3,
};

enum naming {
    BY_SESSION, /* one with a lease, made by `initialize` */
    BY_WORD,    /* ?session=WORD: likewise, but made by the first tool call */
    BY_NAME,    /* ?sandbox=NAME */
};

struct post {
    LIST_ENTRY(post) link;
    struct exchange *exchange; /* NULL once it is answered or gone */
    enum naming naming;
    char *sandbox, *session_id; /* either may be NULL */
    json_t *message;
    struct task *task;
    bool is_starting; /* the task is the sandbox's start */
    struct session *session;
    struct mcp *mcp;
    struct timer *renewal, *disposal;
};

static LIST_HEAD(, post) posts;

static void dispose(void *context)
{
    struct post *post = context;
    if (post->mcp) {
        mcp_destroy(post->mcp);
        session_destroy(post->session);
    }
    LIST_REMOVE(post, link);
    timer_destroy(post->renewal);
    timer_destroy(post->disposal);
    json_decref(post->message);
    free(post->sandbox);
    free(post->session_id);
    free(post);
}

/* Not at once, as the session may be calling us. */
static void end(void *context)
{
    struct post *post = context;
    post->exchange = NULL;
    perform_cancel(TAKE(post->task));
    timer_start(post->disposal, 0);
}

static void refuse(struct post *post, int status, enum rpc_code code, const char *message, json_t *data)
{
    AUTO_JSON json_t *refusal = mcp_refusal(json_object_get(post->message, "id"), code, message, data);
    reply_json(post->exchange, status, refusal);
    end(post);
}

static void refuse_with(struct post *post, enum rpc_code code, const struct error *err)
{
    refuse(post, error_http_status(err->code), code, err->message, error_to_json(err));
}

static bool has_method(const json_t *message, const char *method)
{
    for (size_t i = 0; i < json_array_size(message); i++)
        if (streq(json_get_string(json_array_get(message, i), "method", ""), method))
            return true;
    return streq(json_get_string(message, "method", ""), method);
}

static void on_answer(void *context, const char *answer)
{
    struct post *post = context;
    if (!post->exchange)
        return;
    AUTO_HEAD struct http_head head = reply_head(answer ? 200 : 202, answer ? "application/json" : NULL);
    if (has_method(post->message, "initialize"))
        http_add(&head, SESSION_HEADER, post->session_id);
    exchange_respond(post->exchange, &head, answer ?: "", answer ? strlen(answer) : 0);
    end(post);
}

/* The call that it names came with another request of the same session. */
static void pass_on_cancellation(const struct post *post)
{
    if (!post->session_id || json_object_get(post->message, "id") ||
        !streq(json_get_string(post->message, "method", ""), "notifications/cancelled"))
        return;
    struct post *other;
    LIST_FOREACH(other, &posts, link)
        if (other->mcp && other->session_id && streq(other->session_id, post->session_id))
            mcp_receive(other->mcp, post->message, NULL, NULL);
}

static void renew(void *context)
{
    struct post *post = context;
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", post->sandbox);
    perform("renew", arguments, NULL, NULL, IGNORE_ERROR);
    timer_start(post->renewal, RENEWAL_MS);
}

static void deliver(struct post *post)
{
    if (post->naming != BY_NAME)
        renew(post);
    pass_on_cancellation(post);
    AUTO_JSON json_t *options = json_object();
    starting_add_browser_program(options);
    post->session = session_attach(post->sandbox, options, perform_connect);
    post->mcp = mcp_create(post->session);
    mcp_receive(post->mcp, post->message, on_answer, post);
}

static void on_started(void *context, json_t *status, const struct error *err)
{
    struct post *post = context;
    post->task = NULL;
    if (err)
        refuse_with(post, RPC_INTERNAL_ERROR, err);
    else
        deliver(post);
}

static void start(struct post *post)
{
    struct error err;
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", post->sandbox);
    if (post->naming != BY_NAME)
        json_object_update_new(arguments, json_pack("{s:i, s:b}", "lease_ms", LEASE_MS, "keep_work", true));
    post->is_starting = true;
    if (!(post->task = perform("start", arguments, on_started, post, &err)))
        on_started(post, NULL, &err);
}

enum presence {
    ABSENT,
    KEPT,       /* for the work of a session that has ended */
    IN_SESSION, /* running or stopped */
    LASTING,    /* or at any rate, not for a session to end */
};

static enum presence find_presence(const char *sandbox)
{
    const struct post *other;
    LIST_FOREACH(other, &posts, link)
        if (other->task && other->is_starting && streq(other->sandbox, sandbox))
            return ABSENT;
    AUTO_SITE struct site site = SITE_INIT;
    struct error err;
    if (site_read(&site, sandbox, &err) < 0)
        return err.code == ERR_NOT_FOUND ? ABSENT : LASTING;
    return site_is_kept(&site) ? KEPT : site.settings->keep_work ? IN_SESSION : LASTING;
}

static void open_session(struct post *post)
{
    uint64_t random[2];
    arc4random_buf(random, sizeof(random));
    free(post->session_id);
    post->session_id = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    if (post->naming == BY_SESSION) {
        free(post->sandbox);
        post->sandbox = xasprintf(NAME_PREFIX "%s", post->session_id);
    }
}

/* The revision that a request names in its body, as those without a handshake do; or NULL. */
static const char *own_revision(const json_t *message)
{
    return json_get_string(json_object_get(json_object_get(message, "params"), "_meta"),
                           MCP_META "protocolVersion", NULL);
}

/* A proxy may have judged the request by these headers. No name of ours needs their Base64 form. */
static const char *find_mismatch(const struct http_head *request, const json_t *message)
{
    const char *revision = own_revision(message), *method = json_get_string(message, "method", "");
    const json_t *params = json_object_get(message, "params");
    const struct {
        const char *header, *value;
    } mirrors[] = {
        {"MCP-Protocol-Version", revision},
        {"Mcp-Method", method},
        {"Mcp-Name", streq(method, "tools/call") ? json_get_string(params, "name", NULL) : NULL},
    };
    if (!revision || !json_object_get(message, "id"))
        return NULL;
    FOR_EACH(mirror, mirrors)
        if (mirror->value && !streq(http_get(request, mirror->header) ?: "", mirror->value))
            return mirror->header;
    return NULL;
}

/* Nothing tells one client without a session from another. One that can will fall back on `initialize`. */
static void refuse_nameless(struct post *post)
{
    const char *revision = own_revision(post->message);
    refuse(post, 400, revision ? RPC_UNSUPPORTED_VERSION : RPC_INVALID_REQUEST,
           "without a session from `initialize`, the URL must say which sandbox: /mcp?sandbox=NAME, or "
           "/mcp?session=WORD for one that Hutch makes",
           revision ? json_pack("{s:o, s:s}", "supported", mcp_revisions(false), "requested", revision)
                    : NULL);
}

static void refuse_ended(struct post *post, enum presence presence)
{
    AUTO_FREE char *message = presence == ABSENT
                                  ? xstrdup("this session has ended, and its sandbox is gone")
                                  : xasprintf("this session has ended. Its files are kept in sandbox \"%s\", "
                                              "which /mcp?session=%s starts again",
                                              post->sandbox, post->session_id);
    refuse(post, 404, RPC_INVALID_REQUEST, message, NULL);
}

/* A sandbox that is merely stopped is left so: an agent must not undo its operator's `stop`. */
static void route(struct post *post)
{
    bool opens = has_method(post->message, "initialize");
    if (opens)
        open_session(post);
    if (!post->sandbox) {
        refuse_nameless(post);
        return;
    }
    enum presence presence = find_presence(post->sandbox);
    bool needs_start = presence == ABSENT || (presence == KEPT && post->naming != BY_NAME);
    if (!needs_start || !(post->naming == BY_SESSION || has_method(post->message, "tools/call")))
        deliver(post);
    else if (post->naming == BY_SESSION && !opens)
        refuse_ended(post, presence);
    else
        start(post);
}

static void on_body(void *context, struct exchange *exchange, const struct buf *body, const struct error *why)
{
    struct post *post = context;
    struct error err;
    enum rpc_code code = RPC_INVALID_REQUEST;
    if (!why) {
        const char *text = skip_bom(buf_text(body));
        post->message = mcp_parse(text, body->length - (size_t)(text - buf_text(body)), &code, &err);
    }
    const char *header = find_mismatch(exchange_request(exchange), post->message);
    if (header) {
        code = RPC_HEADER_MISMATCH;
        fail(&err, ERR_INVALID_ARGUMENT, "the %s header is missing, or differs from the body", header);
    }
    if (header || !post->message)
        refuse_with(post, code, why ?: &err);
    else
        route(post);
}

static void on_closed(void *context, json_t *result, const struct error *err)
{
    struct post *post = context;
    post->task = NULL;
    if (err) {
        refuse_with(post, RPC_INTERNAL_ERROR, err);
        return;
    }
    reply_bytes(post->exchange, 200, NULL, "", 0);
    end(post);
}

static void close_session(struct post *post)
{
    struct error err;
    AUTO_JSON json_t *arguments = json_pack("{s:s*}", "name", post->sandbox);
    if (!post->sandbox)
        refuse_nameless(post);
    else if (post->naming == BY_NAME || find_presence(post->sandbox) != IN_SESSION)
        on_closed(post, NULL, NULL);
    else if (!(post->task = perform("lease_end", arguments, on_closed, post, &err)))
        on_closed(post, NULL, &err);
}

static int read_names(struct post *post, const struct http_head *request, struct error *err)
{
    const char *id = http_get(request, SESSION_HEADER);
    post->session_id = id ? xstrdup(id) : NULL;
    AUTO_JSON json_t *query = url_query_pairs(request->target);
    AUTO_FREE char *word = url_query(request->target, "session");
    post->sandbox = url_query(request->target, "sandbox");
    post->naming = post->sandbox ? BY_NAME : word ? BY_WORD : BY_SESSION;
    if (!query || json_array_size(query) > (post->naming == BY_SESSION ? 0 : 1) || (word && !*word))
        return fail(err, ERR_INVALID_ARGUMENT, "/mcp takes only one of ?sandbox=NAME and ?session=WORD");
    if (!post->sandbox && (word || id))
        post->sandbox = xasprintf(NAME_PREFIX "%s", word ?: id);
    return post->sandbox ? check_name(post->sandbox, err) : 0;
}

int mcp_serve_http(struct exchange *exchange, struct error *err)
{
    const struct http_head *request = exchange_request(exchange);
    bool closes = streq(request->method, "DELETE");
    if (!closes && !streq(request->method, "POST")) {
        AUTO_HEAD struct http_head head = reply_head(405, NULL);
        http_add(&head, "Allow", "POST, DELETE");
        exchange_respond(exchange, &head, "", 0);
        return 0;
    }
    struct post *post = NEW(struct post);
    *post = (struct post){.exchange = exchange, .renewal = timer_new(renew, post), timer_new(dispose, post)};
    LIST_INSERT_HEAD(&posts, post, link);
    exchange_watch(exchange, end, post);
    if (read_names(post, request, err) < 0 || request_check_headers(request, false, err) < 0)
        refuse_with(post, RPC_INVALID_REQUEST, err);
    else if (closes)
        close_session(post);
    else
        exchange_collect(exchange, MCP_MESSAGE_MAX, on_body, post);
    return 0;
}
