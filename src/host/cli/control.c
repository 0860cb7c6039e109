/* hutch control: showing or setting who drives. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"

#include <stdio.h>

enum {
    ANSWER_MS = 30000
};

int cli_control(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *result = NULL;
    if (client_ask(json_get_string(arguments, "name", ""), "control", arguments, ANSWER_MS, &result, &err) <
        0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(result);
    output_text("%s%s\n", json_get_string(result, "control", ""),
                json_get_bool(result, "shared_control") ? " (shared with every viewer)" : "");
    if (json_object_get(result, "detail")) /* the keeper's own words */
        fprintf(stderr, "hutch: %s\n", json_get_string(result, "detail", ""));
    return 0;
}
