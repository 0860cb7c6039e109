/* /openapi.json, from the routes and the operation table. */
#include "host/server/core/reply.h"
#include "host/server/rest/rest.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/http/url.h"
#include "model/operations/schema.h"

#include <fcntl.h>

static json_t *content(const char *type, json_t *schema)
{
    return json_pack("{s:{s:o*}}", type, "schema", schema);
}

static json_t *arguments_schema(const struct operation *operation)
{
    json_t *schema = schema_of_operation(operation), *properties = json_object_get(schema, "properties");
    if (operation->flags & OP_CREATES) {
        AUTO_JSON json_t *options = schema_of_operation(&(struct operation){.params = sandbox_options});
        json_object_update(properties, json_object_get(options, "properties"));
    }
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(properties, next, name, value)
        if (rest_hides(operation, name))
            json_object_del(properties, name);
    return schema;
}

/* Moves those that do not come in a JSON body out of the schema. */
static json_t *take_parameters(const char *path, bool has_body, json_t *schema)
{
    json_t *parameters = json_array(), *properties = json_object_get(schema, "properties");
    json_t *required = json_object_get(schema, "required"), *value;
    AUTO_JSON json_t *still_required = json_array();
    const char *name;
    void *next;
    json_object_foreach_safe(properties, next, name, value) {
        AUTO_FREE char *mark = xasprintf("{%s}", name);
        AUTO_JSON json_t *label = json_string(name);
        bool in_path = strstr(path, mark), is_required = json_array_has(required, label);
        if (!in_path && has_body) {
            if (is_required)
                json_array_append(still_required, label);
            continue;
        }
        json_array_append_new(parameters, json_pack("{s:s, s:s, s:b, s:O}", "name", name, "in",
                                                    in_path ? "path" : "query", "required",
                                                    in_path || is_required, "schema", value));
        json_object_del(properties, name);
    }
    json_object_set(schema, "required", still_required);
    return parameters;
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
    AUTO_JSON json_t *schema = arguments_schema(operation);
    if (operation->flags & OP_AGENT)
        json_object_set_new(json_object_get(schema, "properties"), "name",
                            json_pack("{s:s}", "type", "string"));
    json_t *parameters = take_parameters(path, has_body, schema);
    json_t *body = has_body       ? content("application/json", json_incref(schema))
                   : route->takes ? content(route->takes, NULL)
                                  : NULL;
    if (!json_object_get(paths, path))
        json_object_set_new(paths, path, json_object());
    json_object_set_new(json_object_get(paths, path), method,
                        json_pack("{s:s, s:s, s:o, s:o*, s:{s:{s:s, s:o}, s:{s:s}}}", "operationId",
                                  operation->name, "summary", operation->summary, "parameters", parameters,
                                  "requestBody", body ? json_pack("{s:o}", "content", body) : NULL,
                                  "responses", "200", "description", "The result", "content",
                                  content(route->gives ?: "application/json", NULL), "default", "$ref",
                                  "#/components/responses/Error"));
}

bool openapi_serve(struct exchange *exchange)
{
    AUTO_JSON json_t *matched = url_match("/openapi.json", exchange_request(exchange)->target);
    if (!matched)
        return false;
    AUTO_BUF struct buf text = {0};
    struct error err;
    AUTO_JSON json_t *document =
        install_read("share/hutch/server/openapi.json", REQUEST_JSON_MAX, &text, &err) < 0
            ? NULL
            : request_json(&text, &err);
    if (!document) {
        reply_error(exchange, &err);
        return true;
    }
    json_t *paths = json_object_get(document, "paths");
    json_object_set_new(json_object_get(document, "info"), "version", json_string(HUTCH_VERSION));
    for (const struct route *route = routes; route->method; route++)
        add_route(paths, route);
    for (const struct operation *tool = tools; tool->name; tool++) {
        AUTO_FREE char *path = xasprintf(REST_TOOLS "%s", tool->name);
        add_route(paths, &(struct route){"POST", path, .own = tool});
    }
    reply_json(exchange, 200, document);
    return true;
}
