#include "model/secret/definition.h"

#include "lib/base/strv.h"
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

static struct secret defaults_for(const char *id)
{
    FOR_EACH(known, built_ins)
        if (streq(known->id, id))
            return (struct secret){.hosts = known->hosts, .env = known->env, .header = known->header};
    return (struct secret){.header = "Authorization"};
}

static int make_hosts_canonical(struct secret *secret, struct error *err)
{
    size_t count = strv_length(secret->hosts);
    const char **hosts = record_allocate(secret, (count + 1) * sizeof(*hosts));
    for (size_t i = 0; i < count; i++) {
        struct destination host;
        bool has_port = destination_parse(secret->hosts[i], 0, &host, err) == 0;
        if (!has_port && destination_parse(secret->hosts[i], 443, &host, err) < 0) {
            error_prefix(err, "--host %.300s", secret->hosts[i]);
            return error_hint(err,
                              "give each host in full, with no scheme or wildcard: api.example.com[:PORT]");
        }
        hosts[i] = record_copy_text(secret, destination_format(&host, has_port ? 0 : 443).text);
    }
    secret->hosts = hosts;
    return 0;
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

int secret_define(const char *id, struct secret *secret, const struct secret *earlier, struct error *err)
{
    if ((secret->hosts && make_hosts_canonical(secret, err) < 0) ||
        (secret->env && check_variable(*secret->env, err) < 0) ||
        (secret->header && check_header(secret->header, err) < 0))
        return -1;
    struct secret defaults = defaults_for(id);
    secret->hosts = secret->hosts ?: earlier->hosts ?: defaults.hosts;
    secret->env = secret->env ?: earlier->env ?: defaults.env;
    secret->header = secret->header ?: earlier->header ?: defaults.header;
    secret->repository = earlier->repository;
    if (secret->hosts && secret->env)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "secret \"%s\" is not built in, so it needs --host and --env", id);
    return error_hint(err, "github, anthropic, openai and gemini are built in; for others: "
                           "hutch secret set ID --host api.example.com --env EXAMPLE_TOKEN");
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

bool secret_is_for(const struct secret *secret, const struct destination *destination)
{
    struct destination_text any_port = destination_format(destination, destination->port);
    struct destination_text this_port = destination_format(destination, 0);
    FOR_EACH_STRING(host, secret->hosts)
        if (streq(*host, any_port.text) || streq(*host, this_port.text))
            return true;
    return false;
}

bool secret_is_for_host(const struct secret *secret, const struct destination *destination)
{
    struct destination_text any_port = destination_format(destination, destination->port);
    FOR_EACH_STRING(host, secret->hosts) {
        const char *port = after_prefix(*host, any_port.text);
        if (port && (!*port || *port == ':'))
            return true;
    }
    return false;
}
