/* MCP's stdio transport: a message a line. */

#include "host/mcp/mcp.h"
#include "lib/base/text.h"

#include <errno.h>
#include <unistd.h>

enum {
    LAST_ANSWERS_MS = 5000 /* after stdin ends: a script may be waiting for them, or the client may be dead */
};

struct transport {
    struct mcp *mcp;
    struct stream *stream;
    struct buf line;    /* empty once the line is too long */
    size_t line_length; /* so far, kept or not */
    struct timer *farewell;
    bool done;
};

static void on_answer(void *context, const char *answer)
{
    struct transport *transport = context;
    if (answer)
        stream_write_two(transport->stream, answer, strlen(answer), "\n", 1);
    stream_wake(transport->stream);
}

static void end_line(struct transport *transport)
{
    const char *start = buf_text(&transport->line), *text = skip_bom(start);
    text += strspn(text, " \t\r\n");
    size_t length = transport->line_length - (size_t)(text - start);
    struct error err;
    enum rpc_code code;
    AUTO_JSON json_t *message = length > 0 ? mcp_parse(text, length, &code, &err) : NULL;
    if (message) {
        mcp_receive(transport->mcp, message, on_answer, transport);
    } else if (length > 0) {
        AUTO_JSON json_t *refusal = mcp_refusal(NULL, code, err.message, NULL);
        AUTO_FREE char *answer = json_dumps(refusal, JSON_COMPACT);
        on_answer(transport, answer);
    }
    buf_clear(&transport->line);
    transport->line_length = 0;
}

/* Takes input up to the end of a line. Returns false if there is none. */
static bool read_some(struct transport *transport)
{
    const char *data;
    size_t length = stream_peek(transport->stream, &data);
    if (length == 0)
        return false;
    const char *newline = memchr(data, '\n', length);
    if (newline)
        length = (size_t)(newline + 1 - data);
    transport->line_length += length;
    if (transport->line_length <= MCP_MESSAGE_MAX)
        buf_append(&transport->line, data, length);
    else
        buf_clear(&transport->line);
    stream_consume(transport->stream, length);
    if (newline)
        end_line(transport);
    return true;
}

static void leave(void *context)
{
    struct transport *transport = context;
    transport->done = true;
}

/* The turn that this ends is all that advance() needs. */
static void on_change(void *context)
{
}

/* Runs between turns of the loop, since the call that acquires the sandbox may turn it too. */
static void advance(struct transport *transport)
{
    struct stream *stream = transport->stream;
    while (stream_room(stream) > 0 && mcp_calls(transport->mcp) <= MCP_CALLS_MAX && read_some(transport))
        continue;
    if (stream_ended(stream))
        end_line(transport);
    if (stream_ending(stream) && !transport->farewell) {
        transport->farewell = timer_after(LAST_ANSWERS_MS, leave, transport);
    }
    if (stream_gone(stream) ||
        (stream_ended(stream) && mcp_calls(transport->mcp) == 0 && stream_queued(stream) == 0))
        leave(transport);
}

int mcp_serve_stdio(struct session *session, struct error *err)
{
    struct transport transport = {mcp_create(session), stream_from_shared_fds(STDIN_FILENO, STDOUT_FILENO)};
    stream_watch(transport.stream, on_change, &transport);
    while (!transport.done) {
        loop_turn();
        advance(&transport);
    }
    mcp_destroy(transport.mcp);
    int errnum = stream_write_errno(transport.stream);
    stream_abort(transport.stream);
    timer_destroy(transport.farewell);
    buf_clear(&transport.line);
    errno = errnum;
    bool client_left = errnum == EPIPE || errnum == ECONNRESET;
    return errnum && !client_left ? fail_errno(err, "cannot write the answers") : 0;
}
