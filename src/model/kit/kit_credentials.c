/* A kit may give a granted secret's placeholder another name. Where the secret goes stays the user's choice.
 */
#include "lib/base/text.h"
#include "model/kit/kit_internal.h"
#include "model/secret/definition.h"

struct injection {
    const char *domain, *header;
};

static int parse_injection(const struct node *item, struct injection *injection, struct error *err)
{
    const char *format = "%s", *scheme = "bearer", *username;
    injection->header = "Authorization";
    if (node_check_keys(item, KEYS("domain", "header", "format", "scheme", "username"), err) < 0 ||
        field_required(item, "domain", &injection->domain, err) < 0 ||
        field_text(item, "header", &injection->header, err) < 0 ||
        field_text(item, "format", &format, err) < 0 || field_text(item, "scheme", &scheme, err) < 0 ||
        field_text(item, "username", &username, err) < 0)
        return -1;
    const char *slot = strstr(format, "%s");
    if (!slot || strstr(slot + 1, "%s"))
        return node_fail(field(item, "format"), err, "\"format\" must hold exactly one %%s");
    if (strcasecmp(scheme, "bearer") != 0 && strcasecmp(scheme, "basic") != 0)
        return node_fail(field(item, "scheme"), err, "\"scheme\" must be bearer or basic");
    return 0;
}

static int read_injection(struct kit *kit, const struct node *item, struct error *err)
{
    struct injection injection;
    return parse_injection(item, &injection, err);
}

static int check_granted(const struct node *item, const char *id, const json_t *secret, struct error *err)
{
    struct injection injection;
    struct destination host;
    if (parse_injection(item, &injection, err) < 0)
        return -1;
    if (destination_parse(injection.domain, 443, &host, err) < 0)
        return field_refuse(item, "domain", "a secret goes only to hosts that are named in full", err);
    RECORD_FROM(secret, granted, secret);
    if (secret_is_for(&granted, &host) && strcasecmp(granted.header, injection.header) == 0)
        return 0;
    node_fail(item, err,
              "the kit would send secret \"%s\" to %s in the header %s, which the secret does not allow", id,
              injection.domain, injection.header);
    err->code = ERR_DENIED;
    return error_hint(err,
                      "if you trust that host with it, run `hutch secret set %s` with --header %s, and a "
                      "--host for each of its hosts",
                      id, injection.header);
}

int kit_read_credential(struct kit *kit, const struct node *item, struct error *err)
{
    const struct node *key = field(item, "apiKey");
    const char *id, *variable, *description;
    bool required, managed;
    if (node_check_keys(item, KEYS("service", "description", "required", "provider", "apiKey", "oauth"),
                        err) < 0 ||
        field_refuse(item, "oauth", "it runs no OAuth flow, and takes tokens through `hutch secret`", err) <
            0 ||
        field_refuse(item, "provider", "secrets come only from `hutch secret`", err) < 0 ||
        field_required(item, "service", &id, err) < 0 ||
        field_text(item, "description", &description, err) < 0 ||
        field_bool(item, "required", &required, err) < 0)
        return -1;
    if (!key)
        return node_fail(item, err, "\"apiKey\" is missing");
    if (node_check_keys(key, KEYS("name", "proxyManaged", "inject"), err) < 0 ||
        field_required(key, "name", &variable, err) < 0 ||
        field_bool(key, "proxyManaged", &managed, err) < 0 ||
        field_each(kit, key, "inject", read_injection, err) < 0)
        return -1;
    if (!is_identifier(variable, ""))
        return node_fail(field(key, "name"), err, "\"%s\" cannot be the name of a variable", variable);

    const json_t *secret = json_object_get(kit->request->secrets, id);
    if (required && !secret) {
        node_fail(item, err, "the kit requires secret \"%s\", which this sandbox was not granted", id);
        err->code = ERR_DENIED;
        return error_hint(err, "store it with `hutch secret set %s`, and add --secret %s", id, id);
    }
    const struct node *injections = secret ? field(key, "inject") : NULL;
    FOR_EACH_CHILD(injection, injections)
        if (check_granted(injection, id, secret, err) < 0)
            return -1;
    return json_array_append_new(kit->credentials,
                                 RECORD_JSON(kit_credential, .secret = id, .env = variable));
}
