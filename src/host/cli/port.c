/* `hutch port`: the link to a server inside. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"

enum {
    ANSWER_MS = 30000
};

int cli_port(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *result = NULL;
    if (client_ask(json_get_string(arguments, "name", ""), "port", arguments, ANSWER_MS, &result, &err) < 0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(result);
    output_text("%s\n", json_get_string(result, "url", ""));
    return 0;
}
