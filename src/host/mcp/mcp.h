/* The Model Context Protocol for one client, apart from any transport: messages in, answers out. */
#pragma once

#include "host/mcp/session.h"

#define MCP_META "io.modelcontextprotocol/"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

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

/* A message or a batch. One longer than MCP_MESSAGE_MAX is refused unread, so `text` need not hold it. */
json_t *mcp_parse(const char *text, size_t length, enum rpc_code *code, struct error *err);
/* Borrows what that gave. `fn`, if any, is called once: before this returns, unless a tool has to run. */
void mcp_receive(struct mcp *mcp, json_t *message, mcp_answer_fn *fn, void *context);
/* Tool calls under way. A transport holds further messages back while there are over MCP_CALLS_MAX. */
size_t mcp_calls(const struct mcp *mcp);

/* An error response of a transport's own. It borrows `id` and steals `data`; either may be NULL. */
json_t *mcp_refusal(json_t *id, enum rpc_code code, const char *message, json_t *data);
/* The names of the revisions that open with `initialize`, and if asked of the later ones. */
json_t *mcp_revisions(bool with_stateless);

/* mcp_stdio.c: serves stdin and stdout, turning the loop, until the client has gone. */
int mcp_serve_stdio(struct session *session, struct error *err);
/* mcp_tools.c: the `tools` of a tools/list result. */
json_t *mcp_tool_list(void);
/* The result of a tools/call. `result` stays borrowed, and its strings may be hostile. */
json_t *mcp_tool_result(json_t *result);
json_t *mcp_tool_error(const struct error *err);
