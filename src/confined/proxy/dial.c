#include "confined/proxy/dial.h"

#include "confined/proxy/connect.h"
#include "lib/http/await.h"

#include <errno.h>

enum {
    TUNNEL_MS = 30 * 1000
};

struct dial {
    struct dial_setup setup;
    dial_fn *done;
    void *context;
    struct timer *timer;
    struct dial_outcome outcome;

    struct lookup *lookup;
    struct address_list allowed;
    bool own[ADDRESS_LIST_MAX];
    struct race *race;

    bool through_proxy;
    struct upstream upstream;
    struct stream *stream; /* to that proxy, until it has opened the tunnel */
    struct http_reader *answer;
};

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    lookup_cancel(dial->lookup);
    race_cancel(dial->race);
    stream_abort(dial->stream);
    http_reader_destroy(dial->answer);
    timer_destroy(dial->timer);
    free(dial);
}

static enum verdict ask(struct dial *dial)
{
    return policy_decide(*dial->setup.policy, &dial->outcome.question, &dial->outcome.decision);
}

/* The rules may have changed while we were connecting, so they have the last word too. */
static void report(struct dial *dial, struct stream *stream, const struct error *err)
{
    if (stream && ask(dial) == VERDICT_DENY) {
        stream_abort(TAKE(stream));
        err = &dial->outcome.decision.why;
    }
    dial->done(dial->context, stream, &dial->outcome, err);
    dial_cancel(dial);
}

void dial_reconsider(struct dial *dial)
{
    struct policy_question question = {dial->setup.destination, dial->setup.is_host_port};
    struct decision decision;
    if (policy_decide(*dial->setup.policy, &question, &decision) != VERDICT_DENY)
        return;
    dial->outcome = (struct dial_outcome){question, decision};
    report(dial, NULL, &decision.why);
}

/* The sandbox reads this, so it is told nothing of where the host's proxy is. */
static void report_proxy_failure(struct dial *dial, enum error_code code, const char *what)
{
    report(dial, NULL,
           FAILURE(code, "cannot connect to %s: the host's own proxy %s",
                   destination_format(&dial->setup.destination, 0).text, what));
}

static void on_proxy_answer(void *context)
{
    struct dial *dial = context;
    int got = http_await_head(dial->answer, dial->stream, IGNORE_ERROR);
    int status = got > 0 ? http_reader_head(dial->answer)->status : 0;
    if (got < 0) {
        report_proxy_failure(dial, ERR_UNAVAILABLE, "gave no valid answer");
    } else if (status / 100 == 2) {
        report(dial, TAKE(dial->stream), NULL);
    } else if (got > 0) {
        AUTO_FREE char *what = xasprintf("answered %d %s", status, http_reason(status));
        report_proxy_failure(dial, ERR_UNAVAILABLE, what);
    }
}

static void on_tunnel_deadline(void *context)
{
    report_proxy_failure(context, ERR_TIMEOUT, "did not answer in time");
}

static void on_proxy_connected(void *context, struct stream *stream, size_t index, int errnum)
{
    struct dial *dial = context;
    dial->race = NULL;
    if (!stream) {
        report_proxy_failure(dial, ERR_UNAVAILABLE, "cannot be reached");
        return;
    }
    if (dial->setup.is_http) {
        dial->outcome.http_proxy = &dial->upstream;
        report(dial, stream, NULL);
        return;
    }
    AUTO_HEAD struct http_head head = {.method = xstrdup("CONNECT")};
    AUTO_BUF struct buf out = {0};
    http_set_target(&head, destination_format(&dial->setup.destination, 0).text);
    http_add(&head, "Host", head.target);
    if (*dial->upstream.authorization)
        http_add(&head, "Proxy-Authorization", dial->upstream.authorization);
    http_head_write(&head, &out);
    stream_write(stream, out.data, out.length);
    dial->stream = stream;
    dial->answer = http_reader_create(HTTP_RESPONSES);
    http_reader_expect_no_body(dial->answer, true);
    stream_watch(stream, on_proxy_answer, dial);
    timer_destroy(dial->timer);
    dial->timer = timer_after(TUNNEL_MS, on_tunnel_deadline, dial);
}

static void on_proxy_resolved(void *context, const struct address_list *addresses, const struct error *err)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    if (err)
        report_proxy_failure(dial, ERR_UNAVAILABLE, "cannot be found");
    else
        dial->race = race_start(addresses, dial->upstream.proxy.port, on_proxy_connected, dial);
}

static void connect_to_proxy(struct dial *dial)
{
    const struct destination *proxy = &dial->upstream.proxy;
    struct error err;
    if (proxy->is_address)
        on_proxy_resolved(dial, &(struct address_list){1, {proxy->address}}, NULL);
    else if (!(dial->lookup = lookup_start(dial->setup.resolver, proxy->host, on_proxy_resolved, dial, &err)))
        report(dial, NULL, &err);
}

static void on_connected(void *context, struct stream *stream, size_t index, int errnum)
{
    struct dial *dial = context;
    struct policy_question *question = &dial->outcome.question;
    struct error err;
    dial->race = NULL;
    question->address = dial->allowed.items[index];
    question->is_own = dial->own[index];
    if (!stream) {
        ask(dial);
        errno = errnum;
        fail_errno(&err, "cannot connect to %s", destination_format(&question->destination, 0).text);
        err.code = errnum == ETIMEDOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE;
    }
    report(dial, stream, stream ? NULL : &err);
}

/* Asked anew for each connection, as a laptop's addresses change. */
static int is_own(const struct address *address, bool *own, struct error *err)
{
    struct address inner = address_unwrap(address);
    if (route_is_local(address, own, err) < 0)
        return -1;
    return *own || address_equal(address, &inner) ? 0 : route_is_local(&inner, own, err);
}

/* Asks the policy about one address from a lookup or, with NULL, about the destination alone. */
static enum verdict judge(struct dial *dial, const struct address *resolved)
{
    struct policy_question *question = &dial->outcome.question;
    struct decision *decision = &dial->outcome.decision;
    const struct address *address =
        question->destination.is_address ? &question->destination.address : resolved;
    question->is_resolved = resolved;
    question->address = resolved ? *resolved : (struct address){0};
    if (address && !question->is_host_port && is_own(address, &question->is_own, &decision->why) < 0)
        return decision->verdict = VERDICT_DENY;
    if (ask(dial) == VERDICT_ALLOW) {
        dial->own[dial->allowed.count] = question->is_own;
        dial->allowed.items[dial->allowed.count++] = decision->address;
    }
    return decision->verdict;
}

static void start_connecting(struct dial *dial)
{
    if (dial->through_proxy)
        connect_to_proxy(dial);
    else
        dial->race = race_start(&dial->allowed, dial->setup.destination.port, on_connected, dial);
}

/*
 * The host's proxy looks the name up for itself and may pick any address, so all must pass. Behind such a
 * proxy the host often cannot look names up at all, and then the name alone is judged. A lookup that
 * we gave up is no such answer: the sandbox can bring that about, by keeping the resolver busy.
 */
static void on_resolved(void *context, const struct address_list *addresses, const struct error *err)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    bool vetoed = err && err->code != ERR_NOT_FOUND;
    for (size_t i = 0; !err && !vetoed && i < addresses->count; i++)
        vetoed = judge(dial, &addresses->items[i]) == VERDICT_DENY && dial->through_proxy;
    if (dial->through_proxy ? !vetoed : dial->allowed.count > 0)
        start_connecting(dial);
    else
        report(dial, NULL, err ?: &dial->outcome.decision.why);
}

static void on_start(void *context)
{
    struct dial *dial = context;
    const struct dial_setup *setup = &dial->setup;
    const struct decision *decision = &dial->outcome.decision;
    enum verdict verdict = judge(dial, NULL);
    if (verdict == VERDICT_DENY) {
        report(dial, NULL, &decision->why);
        return;
    }
    /* To another machine's proxy, a pinned name or a loopback address would mean something else. */
    bool is_local = verdict == VERDICT_ALLOW &&
                    (decision->is_pinned || address_classify(&decision->address) == ADDRESS_LOOPBACK);
    struct error err;
    int chosen = is_local ? 0 : upstream_choose(&setup->destination, setup->is_http, &dial->upstream, &err);
    dial->through_proxy = chosen > 0;
    if (chosen >= 0 && verdict == VERDICT_ALLOW)
        start_connecting(dial);
    else if (chosen < 0 || !(dial->lookup = lookup_start(setup->resolver, setup->destination.host,
                                                         on_resolved, dial, &err)))
        report(dial, NULL, &err);
}

struct dial *dial_start(const struct dial_setup *setup, dial_fn *done, void *context)
{
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){.setup = *setup,
                          .done = done,
                          .context = context,
                          .timer = timer_after(0, on_start, dial),
                          .outcome.question = {setup->destination, setup->is_host_port}};
    return dial;
}
