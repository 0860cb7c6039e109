#include "confined/keeper/services/tools.h"

#include "confined/keeper/services/service.h"
#include "confined/tools/core/toolset.h"
#include "model/operations/operations.h"

static void call(struct service *service, struct channel *client, json_t *request)
{
    const char *name = json_get_string(request, "op", "");
    AUTO_JSON json_t *arguments = params_select(operation_find(name)->params, request, true);
    toolset_call(service->keeper->computer, tool_find(name), arguments, client);
}

/* A desktop is the screen while it runs, and its failure is the answer until a browser takes its place. */
static const char *screen_service(void)
{
    const struct service *desktop = service_find("desktop");
    bool is_screen = desktop && (service_is_up(desktop) || (desktop->status == SERVICE_FAILED &&
                                                            !service_is_up(service_find("browser"))));
    return is_screen ? "desktop" : "browser";
}

void keeper_call_tool(struct keeper *keeper, struct channel *client, json_t *request)
{
    const struct tool *tool = tool_find(json_get_string(request, "op", ""));
    if (keeper->computer->locked_out) { /* whatever state the service is in */
        struct error err;
        fail_for_human(&err);
        channel_fail(client, &err);
        return;
    }
    service_when_ready(keeper, tool->flags & TOOL_BROWSER ? "browser" : screen_service(), client, request,
                       call);
}
