/* Who drives, and whether anything runs: hutch control, pause and resume. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/store.h"
#include "model/status.h"

enum {
    ANSWER_MS = 30000
};

int cli_control(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    RECORD_FROM(args_control, args, arguments);
    if (client_ask(args.name, "control", arguments, ANSWER_MS, &result, err) < 0)
        return -1;
    if (output_is_json())
        return output_json(result);
    RECORD_FROM(sandbox_status, status, result);
    output_text("%s%s\n", status.control ?: "", status.shared_control ? " (shared with every viewer)" : "");
    output_note(status.detail);
    return 0;
}

int cli_pause_or_resume(const char *operation, json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    RECORD_FROM(args_pause, args, arguments);
    if (client_ask(args.name, operation, arguments, ANSWER_MS, &result, err) < 0)
        return -1;
    restate_stored_facts(args.name, result);
    RECORD_FROM(sandbox_status, status, result);
    output_text("%sd %s%s%s\n", operation, args.name, status.paused_by ? ", by " : "",
                status.paused_by ?: "");
    return output_result(result);
}
