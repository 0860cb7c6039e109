/* /openapi.json, from the routes and the operation table. */
#include "host/server/core/reply.h"
#include "host/server/rest/rest.h"
#include "host/server/router.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

static json_t *content(const char *type, json_t *schema)
{
    return json_pack("{s:{s:o*}}", type, "schema", schema);
}

/* Sorts those that callers see into the URL's and the body's. */
static void add_params(const struct operation *operation, const struct param *params, const char *path,
                       json_t *in_url, struct buf *in_body)
{
    for (const struct param *param = params; param->name; param++) {
        AUTO_FREE char *mark = xasprintf("{%s}", param->name);
        bool in_path = strstr(path, mark);
        if (rest_hides(operation, param->name))
            continue;
        if (in_body && !in_path)
            buf_append(in_body, param, sizeof(*param));
        else
            json_array_append_new(in_url, json_pack("{s:s, s:s, s:b, s:o}", "name", param->name, "in",
                                                    in_path ? "path" : "query", "required",
                                                    in_path || (param->flags & PARAM_REQUIRED), "schema",
                                                    schema_of_param(param)));
    }
}

static void add_route(json_t *paths, const struct route *route)
{
    const struct operation *operation = route_operation(route);
    AUTO_FREE char *path = xstrdup(route->path);
    AUTO_FREE char *method = text_lower(xstrdup(route->method));
    char *plus = strchr(path, '+');
    if (plus)
        memmove(plus, plus + 1, strlen(plus));

    bool has_body = streq(route->method, "POST") && !route->takes;
    json_t *parameters = json_array();
    AUTO_BUF struct buf in_body = {0};
    const struct param *lists[] = {operation->params, operation->flags & OP_CREATES ? sandbox_options
                                                      : operation->flags & OP_AGENT ? PARAMS(REST_SANDBOX)
                                                                                    : NO_PARAMS};
    FOR_EACH(list, lists)
        add_params(operation, *list, path, parameters, has_body ? &in_body : NULL);
    buf_append(&in_body, NO_PARAMS, sizeof(struct param));
    const struct operation rest = {.params = (const void *)in_body.data};
    json_t *body = has_body       ? content("application/json", schema_of_operation(&rest))
                   : route->takes ? content(route->takes, NULL)
                                  : NULL;
    json_t *methods = json_object_get(paths, path);
    if (!methods)
        json_object_set_new(paths, path, methods = json_object());
    json_object_set_new(methods, method,
                        json_pack("{s:s, s:s, s:o, s:o*, s:{s:{s:s, s:o}, s:{s:s}}}", "operationId",
                                  operation->name, "summary", operation->summary, "parameters", parameters,
                                  "requestBody", body ? json_pack("{s:o}", "content", body) : NULL,
                                  "responses", "200", "description", "The result", "content",
                                  content(route->gives ?: "application/json", NULL), "default", "$ref",
                                  "#/components/responses/Error"));
}

int openapi_serve(struct exchange *exchange, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    AUTO_JSON json_t *document = NULL;
    if (install_read("share/hutch/server/openapi.json", &text, err) < 0 ||
        !(document = request_json(&text, err)))
        return -1;
    json_t *paths = json_object_get(document, "paths");
    json_object_set_new(json_object_get(document, "info"), "version", json_string(HUTCH_VERSION));
    for (const struct route *route = routes; route->method; route++)
        add_route(paths, route);
    for (const struct operation *tool = tools; tool->name; tool++) {
        AUTO_FREE char *path = xasprintf(REST_TOOLS "%s", tool->name);
        add_route(paths, &(struct route){"POST", path, .own = tool});
    }
    reply_json(exchange, 200, document);
    return 0;
}
