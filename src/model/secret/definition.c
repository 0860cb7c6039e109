#include "model/secret/definition.h"

#include "lib/base/text.h"

#include <ctype.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const struct built_in {
    const char *id, *header;
    const char *env[3], *hosts[5];
} built_ins[] = {
    {"github",
     "Authorization",
     {"GH_TOKEN", "GITHUB_TOKEN"},
     {"github.com", "api.github.com", "uploads.github.com", "raw.githubusercontent.com"}},
    {"anthropic", "x-api-key", {"ANTHROPIC_API_KEY"}, {"api.anthropic.com"}},
    {"openai", "Authorization", {"OPENAI_API_KEY"}, {"api.openai.com"}},
    {"gemini", "x-goog-api-key", {"GEMINI_API_KEY"}, {"generativelanguage.googleapis.com"}},
};

/* These route or frame a request, or end at the proxy. */
static const char *const reserved_headers[] = {
    "Connection",          "Content-Length",   "Host", "Keep-Alive",
    "Proxy-Authorization", "Proxy-Connection", "TE",   "Trailer",
    "Transfer-Encoding",   "Upgrade",
};

static json_t *defaults_for(const char *id)
{
    FOR_EACH(known, built_ins)
        if (streq(known->id, id))
            return json_pack("{s:o, s:o, s:s}", "hosts", json_from_strv((char *const *)known->hosts), "env",
                             json_from_strv((char *const *)known->env), "header", known->header);
    return json_pack("{s:s}", "header", "Authorization");
}

static int add_host(json_t *hosts, const char *text, struct error *err)
{
    struct destination host;
    bool has_port = destination_parse(text, 0, &host, err) == 0;
    if (!has_port && destination_parse(text, 443, &host, err) < 0) {
        error_prefix(err, "--host %.300s", text);
        return error_hint(err, "give each host in full, with no scheme or wildcard: api.example.com[:PORT]");
    }
    return json_array_append_new(hosts, json_string(destination_format(&host, has_port ? 0 : 443).text));
}

static int check_variable(const char *name, struct error *err)
{
    if (*name && !isdigit((unsigned char)*name) && !name[strspn(name, ALPHANUMERIC "_")])
        return 0;
    /* Not quoted, as it may be VAR=VALUE. */
    fail(err, ERR_INVALID_ARGUMENT, "--env takes only the name of a variable, such as API_TOKEN");
    return error_hint(err, "the value comes from stdin or a prompt");
}

static int check_header(const char *name, struct error *err)
{
    if (!*name || name[strspn(name, ALPHANUMERIC "!#$%&'*+-.^_`|~")])
        return fail(err, ERR_INVALID_ARGUMENT, "--header takes only the name of a header, such as X-Api-Key");
    FOR_EACH(reserved, reserved_headers)
        if (strcasecmp(*reserved, name) == 0)
            return fail(err, ERR_INVALID_ARGUMENT, "--header: %s cannot carry a secret", *reserved);
    return 0;
}

int secret_define(const char *id, const json_t *options, const json_t *earlier, json_t **definition,
                  struct error *err)
{
    AUTO_JSON json_t *secret = defaults_for(id);
    static const char *const inherited[] = {"hosts", "env", "header", "repository"};
    FOR_EACH(key, inherited)
        if (json_object_get(earlier, *key))
            json_object_set(secret, *key, json_object_get(earlier, *key));

    const json_t *hosts = json_object_get(options, "host");
    if (json_array_size(hosts) > 0)
        json_object_set_new(secret, "hosts", json_array());
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (add_host(json_object_get(secret, "hosts"), json_string_value(json_array_get(hosts, i)), err) < 0)
            return -1;

    const char *variable = json_get_string(options, "env", NULL);
    const char *header = json_get_string(options, "header", NULL);
    if ((variable && check_variable(variable, err) < 0) || (header && check_header(header, err) < 0))
        return -1;
    if (variable)
        json_object_set_new(secret, "env", json_pack("[s]", variable));
    if (header)
        json_object_set_new(secret, "header", json_string(header));

    if (!json_object_get(secret, "hosts") || !json_object_get(secret, "env")) {
        fail(err, ERR_INVALID_ARGUMENT, "secret \"%s\" is not built in, so it needs --host and --env", id);
        return error_hint(err, "github, anthropic, openai and gemini are built in; for others: "
                               "hutch secret set ID --host api.example.com --env EXAMPLE_TOKEN");
    }
    *definition = TAKE(secret);
    return 0;
}

int secret_parse_value(const char *input, size_t length, char **value, struct error *err)
{
    const char *start = length >= 3 ? skip_bom(input) : input, *end = input + length;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    while (start < end && isspace((unsigned char)*start))
        start++;
    if (end - start > SECRET_VALUE_MAX)
        return fail(err, ERR_TOO_LARGE, "the value is longer than %d bytes", SECRET_VALUE_MAX);
    for (const char *at = start; at < end; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f) {
            fail(err, ERR_INVALID_ARGUMENT, "the value has a line break or control character at byte %td",
                 at - input + 1);
            return error_hint(err, "it must be one line of UTF-8 or ASCII, as it travels in a header");
        }
    }
    if (start == end) {
        fail(err, ERR_INVALID_ARGUMENT, "the value is empty");
        return error_hint(err, "pipe it in, or run the command on a terminal to be asked for it");
    }
    *value = xstrndup(start, (size_t)(end - start));
    return 0;
}

bool secret_covers(const json_t *secret, const struct destination *destination)
{
    struct destination_text any_port = destination_format(destination, destination->port);
    struct destination_text this_port = destination_format(destination, 0);
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(secret, "hosts"), index, entry) {
        const char *host = json_string_value(entry) ?: "";
        if (streq(host, any_port.text) || streq(host, this_port.text))
            return true;
    }
    return false;
}

bool secret_covers_host(const json_t *secret, const struct destination *destination)
{
    struct destination_text host = destination_format(destination, destination->port);
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(secret, "hosts"), index, entry) {
        const char *port = after_prefix(json_string_value(entry) ?: "", host.text);
        if (port && (!*port || *port == ':'))
            return true;
    }
    return false;
}
