/* hutch mcp. */
#include "host/mcp/mcp.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/cmdline/starting.h"
#include "host/sandbox/sandbox.h"
#include "model/status.h"

#include <stdio.h>

int cli_mcp(json_t *arguments, struct error *err)
{
    starting_add_browser_program(arguments);
    struct session *session = session_create(arguments, err);
    if (!session)
        return -1;
    /* A client may not wait for what we say at the end. */
    if (session_is_tied(session))
        fprintf(stderr, "hutch: this connection's sandbox is %s, and is kept if anything is left in it\n",
                session_name(session));
    int status = mcp_serve_stdio(session, err) < 0 ? output_failure(err) : 0;
    AUTO_FREE char *name = session_is_tied(session) ? xstrdup(session_name(session)) : NULL;
    session_destroy(session);
    AUTO_JSON json_t *kept = NULL;
    if (name && sandbox_status(name, &kept, err) == 0) {
        fprintf(
            stderr,
            "hutch: kept sandbox %s, with its files. `hutch start %s` or `hutch mcp %s` brings it back, and "
            "`hutch prune` offers to clear it\n",
            name, name, name);
        RECORD_FROM(sandbox_status, left, kept);
        output_note(left.detail);
    }
    return status;
}
