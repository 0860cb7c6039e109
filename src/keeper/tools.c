#include "keeper/tools.h"

#include "api/operations.h"
#include "computer/computer.h"
#include "keeper/service.h"

static void call(struct service *service, struct channel *client, json_t *request)
{
    const char *name = json_get_string(request, "op", "");
    AUTO_JSON json_t *arguments = params_select(operation_find(name)->params, request, true);
    computer_call(service->keeper->computer, tool_find(name), arguments, client);
}

void keeper_call_tool(struct keeper *keeper, struct channel *client, json_t *request)
{
    service_when_ready(keeper, "browser", client, request, call);
}
