/* hutch pause and hutch resume. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"

enum {
    ANSWER_MS = 30000
};

static int change(const char *operation, const char *done, json_t *arguments)
{
    struct error err;
    const char *name = json_get_string(arguments, "name", "");
    AUTO_JSON json_t *status = NULL;
    if (client_ask(name, operation, arguments, ANSWER_MS, &status, &err) < 0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(status);
    const char *method = json_get_string(status, "paused_by", NULL);
    output_text("%s %s%s%s\n", done, name, method ? ", by " : "", method ?: "");
    return 0;
}

int cli_pause(json_t *arguments)
{
    return change("pause", "paused", arguments);
}

int cli_resume(json_t *arguments)
{
    return change("resume", "resumed", arguments);
}
