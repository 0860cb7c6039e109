/* `hutch port`: the link to a server inside. */
#include "api/client.h"
#include "cli/commands.h"
#include "front/output.h"

enum {
    ANSWER_MS = 30000
};

int cli_port(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *result = NULL;
    AUTO_CLIENT struct mux *keeper = client_connect(json_get_string(arguments, "name", NULL), &err);
    if (!keeper || client_call(keeper, client_request("port", arguments), ANSWER_MS, &result, &err) < 0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(result);
    output_text("%s\n", json_get_string(result, "url", ""));
    return 0;
}
