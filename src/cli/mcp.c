/* hutch mcp. */
#include "cli/commands.h"
#include "front/output.h"
#include "front/starting.h"
#include "mcp/mcp_stdio.h"

int cli_mcp(json_t *arguments)
{
    struct error err;
    starting_add_browser_program(arguments);
    struct session *session = session_create(arguments, &err);
    if (!session)
        return output_failure(&err);
    mcp_serve_stdio(session);
    session_destroy(session);
    return 0;
}
