/* The Model Context Protocol for one client, apart from any transport: messages in, answers out. */
#pragma once

#include "mcp/session.h"

enum {
    MCP_MESSAGE_MAX = 32 << 20,
    MCP_CALLS_MAX = 64,
};

struct mcp;
/* `answer` is one line of JSON without its newline, or NULL if the message gets none. It is borrowed. */
typedef void mcp_answer_fn(void *context, const char *answer);

/* The session must outlive it. */
struct mcp *mcp_create(struct session *session);
/* Cancels the calls that are under way. */
void mcp_destroy(struct mcp *mcp);

/*
 * Takes a message or a batch. `fn` is called exactly once: before this returns, unless a tool has to run.
 * A message longer than MCP_MESSAGE_MAX is refused unread, so `text` need not hold it.
 */
void mcp_receive(struct mcp *mcp, const char *text, size_t length, mcp_answer_fn *fn, void *context);
/* Tool calls under way. A transport holds further messages back while there are over MCP_CALLS_MAX. */
size_t mcp_calls(const struct mcp *mcp);
