#include "host/server/rest/rest.h"

#include "host/server/core/links.h"
#include "host/server/core/perform.h"
#include "host/server/core/policy.h"
#include "host/server/core/reply.h"
#include "host/server/router.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <sys/param.h>

struct call {
    struct exchange *exchange;
    const struct route *route; /* NULL for a tool */
    const struct operation *operation;
    json_t *captured;    /* from the path */
    const char *sandbox; /* among that, if the route is about one */
    struct task *task;
    size_t limit; /* of the items in a list; or 0 */
};

const struct operation *route_operation(const struct route *route)
{
    return route->own ?: operation_find(route->operation);
}

bool rest_hides(const struct operation *operation, const char *name)
{
    const struct param *param = param_find(operation->params, name) ?: param_find(sandbox_options, name);
    /* A route is about one sandbox, and the policy judges only that one. */
    return param &&
           (streq(name, "more") || ((param->flags & PARAM_HIDDEN) && !(param->flags & PARAM_FOR_PROGRAMS)));
}

static void call_destroy(void *context)
{
    struct call *call = context;
    perform_cancel(call->task);
    json_decref(call->captured);
    free(call);
}

/* Whoever has a sandbox's links can use it. */
static void present_status(json_t *status)
{
    static const char *const shown[] = {"name", "state", "template", "created", "usage", "control", "kept"};
    struct error why;
    if (!json_is_object(json_object_get(status, "services")) ||
        policy_check_sandbox(json_get_string(status, "name", ""), &why) == 0)
        return;
    AUTO_JSON json_t *little = json_pack("{s:{}, s:o, s:o}", "services", "restricted", json_text(why.message),
                                         "hint", json_text(why.hint));
    FOR_EACH(key, shown)
        json_object_set(little, *key, json_object_get(status, *key));
    json_object_clear(status);
    json_object_update(status, little);
}

/* Fits a result, and the statuses in it, to this caller. */
static void rest_present(const struct http_head *request, json_t *result)
{
    present_status(result);
    links_present_status(request, result);
    for (size_t i = 0; i < json_array_size(result); i++)
        rest_present(request, json_array_get(result, i));
}

static void on_performed(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    call->task = NULL;
    if (result && call->route && !call->route->own)
        rest_present(exchange_request(call->exchange), result);
    if (result && streq(call->operation->name, "port"))
        links_present_port(exchange_request(call->exchange), call->sandbox, result);
    AUTO_JSON json_t *last = call->limit ? json_array() : NULL;
    for (size_t count = json_array_size(result), i = count - MIN(count, call->limit); i < count; i++)
        json_array_append(last, json_array_get(result, i));
    reply_result(call->exchange, last ?: result, err);
    call_destroy(call);
}

static int add_word(const struct operation *operation, const char *name, const json_t *value,
                    json_t *arguments, struct error *err)
{
    static const struct param tools_sandbox[] = {REST_SANDBOX, {0}};
    const struct param *param = param_find(operation->params, name);
    if (!param && (operation->flags & OP_AGENT))
        param = param_find(tools_sandbox, name);
    AUTO_FREE char *word = json_to_bytes(value);
    /* On a command line, a variable with no value takes ours. */
    if (!param || param->type == PARAM_VARIABLES)
        return fail(err, ERR_INVALID_ARGUMENT, "%s has no parameter \"%.100s\" in a URL", operation->name,
                    name);
    if (param->type == PARAM_BOOL && !streq(word, "true") && !streq(word, "false"))
        return fail(err, ERR_INVALID_ARGUMENT, "%s: expected true or false", name);
    return param_parse(param, word, arguments, err) < 0 ? error_prefix(err, "%s", name) : 0;
}

static int add_from_url(const struct call *call, json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *pairs = url_query_pairs(exchange_request(call->exchange)->target);
    if (!pairs)
        return fail(err, ERR_INVALID_ARGUMENT, "the query has a malformed escape");
    size_t index;
    json_t *item;
    json_array_foreach(pairs, index, item)
        if (add_word(call->operation, json_string_value(json_array_get(item, 0)), json_array_get(item, 1),
                     arguments, err) < 0)
            return -1;
    const char *name;
    json_object_foreach(call->captured, name, item)
        if (add_word(call->operation, name, item, arguments, err) < 0)
            return -1;
    return 0;
}

static int check_none_hidden(const struct operation *operation, json_t *arguments, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(arguments, name, value)
        if (rest_hides(operation, name))
            return fail(err, ERR_INVALID_ARGUMENT, "%s has no parameter \"%s\"", operation->name, name);
    return 0;
}

static int run(struct call *call, json_t *arguments, struct error *err)
{
    if (request_check_headers(exchange_request(call->exchange), false, err) < 0 ||
        add_from_url(call, arguments, err) < 0 || check_none_hidden(call->operation, arguments, err) < 0)
        return -1;
    if (!call->route || !call->route->own)
        return (call->task = perform(call->operation->name, arguments, on_performed, call, err)) ? 0 : -1;
    const struct route *route = call->route;
    struct mux *keeper = NULL;
    if (operation_validate(call->operation, arguments, err) < 0 ||
        policy_check_sandbox(call->sandbox, err) < 0 ||
        (route->prepare && route->prepare(arguments, err) < 0) ||
        (route->relay && !(keeper = client_connect(call->sandbox, err))))
        return -1;
    AUTO_JSON json_t *all = params_select(route->own->params, arguments, true);
    if (!route->relay && !route->handle) {
        call->limit = (size_t)json_get_integer(all, "limit", 0);
        json_object_del(all, "limit");
        return (call->task = perform_own(route->operation, all, on_performed, call, err)) ? 0 : -1;
    }
    exchange_watch(call->exchange, NULL, NULL);
    if (route->relay) {
        const struct param *taken = operation_find(route->operation)->params;
        if (!taken || !param_find(taken, "name"))
            json_object_del(arguments, "name");
        route->relay(call->exchange, keeper, client_request(route->operation, arguments));
    } else {
        route->handle(call->exchange, all);
    }
    call_destroy(call);
    return 0;
}

static void on_body(void *context, struct exchange *exchange, const struct buf *body, const struct error *why)
{
    struct error err = why ? *why : (struct error){0};
    AUTO_JSON json_t *arguments = why ? NULL : request_json(body, &err);
    if (!arguments || run(context, arguments, &err) < 0)
        on_performed(context, NULL, &err);
}

static void begin(struct call found)
{
    struct call *call = NEW(struct call);
    *call = found;
    call->sandbox = json_get_string(call->captured, "name", "");
    exchange_watch(call->exchange, call_destroy, call);
    if (exchange_request(call->exchange)->framing != HTTP_BODY_NONE && !(call->route && call->route->takes))
        exchange_collect(call->exchange, REQUEST_JSON_MAX, on_body, call);
    else
        on_body(call, call->exchange, &(struct buf){0}, NULL);
}

static bool serve_tool(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    AUTO_JSON json_t *captured = url_match(REST_TOOLS "{tool}", request->target);
    if (!captured || !streq(request->method, "POST"))
        return false;
    struct error err;
    const struct operation *tool = tool_operation(json_get_string(captured, "tool", ""), &err);
    json_object_del(captured, "tool");
    if (tool)
        begin((struct call){exchange, NULL, tool, TAKE(captured)});
    else
        reply_error(exchange, &err);
    return true;
}

bool rest_serve(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    for (const struct route *route = routes; route->method; route++) {
        json_t *captured =
            streq(route->method, request->method) ? url_match(route->path, request->target) : NULL;
        if (captured) {
            begin((struct call){exchange, route, route_operation(route), captured});
            return true;
        }
    }
    return serve_tool(exchange);
}
