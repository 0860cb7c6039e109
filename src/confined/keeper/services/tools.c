#include "confined/keeper/services/tools.h"

#include "confined/keeper/services/rows.h"
#include "confined/keeper/services/service_calls.h"
#include "confined/tools/core/toolset.h"
#include "model/operations/operations.h"

static void call(void *context, struct channel *client, json_t *request)
{
    struct service *service = context;
    if (service_defer(service, client, request, call))
        return;
    const char *name = json_get_string(request, "op", "");
    AUTO_JSON json_t *arguments = params_select(operation_find(name)->params, request, true);
    toolset_call(service->keeper->computer, tool_find(name), arguments, client);
}

/* A desktop is the screen while it runs, and its failure is the answer until a browser takes its place. */
static bool desktop_is_screen(void)
{
    return service_is_up(&desktop_service) ||
           (desktop_service.state == SERVICE_FAILED && !service_is_up(&browser_service));
}

void keeper_call_tool(struct keeper *keeper, struct channel *client, json_t *request)
{
    bool needs_browser = tool_find(json_get_string(request, "op", ""))->flags & TOOL_BROWSER;
    struct error err;
    if (keeper->computer->locked_out) { /* whatever state the service is in */
        fail_for_human(&err);
        channel_fail(client, &err);
    } else {
        call(!needs_browser && desktop_is_screen() ? &desktop_service : &browser_service, client, request);
    }
}
