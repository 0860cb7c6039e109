#include "egress/policy.h"

#include "base/text.h"

enum mode {
    MODE_NONE,
    MODE_PUBLIC,
};

struct policy {
    enum mode mode;
    json_t *pins; /* canonical name to address text */
};

static int add_pin(struct policy *policy, const char *name, const json_t *value, struct error *err)
{
    AUTO_FREE char *text = xasprintf("%s:%s", name, json_string_value(value) ?: "");
    AUTO_FREE char *canonical = NULL;
    AUTO_FREE char *address = NULL;
    if (egress_parse_pin(text, &canonical, &address, err) < 0)
        return -1;
    json_object_set_new(policy->pins, canonical, json_string(address));
    return 0;
}

struct policy *policy_create(const json_t *network, struct error *err)
{
    const char *mode = json_get_string(network, "mode", "");
    if (!streq(mode, "public") && !streq(mode, "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a network mode", mode);
        error_hint(err, "use --net public or --net none");
        return NULL;
    }
    struct policy *policy = NEW(struct policy);
    *policy = (struct policy){streq(mode, "public") ? MODE_PUBLIC : MODE_NONE, json_object()};
    json_t *hosts = json_object_get(network, "hosts"), *value;
    const char *name;
    json_object_foreach(hosts, name, value) {
        if (add_pin(policy, name, value, err) < 0) {
            policy_destroy(policy);
            return NULL;
        }
    }
    return policy;
}

void policy_destroy(struct policy *policy)
{
    if (policy)
        json_decref(policy->pins);
    free(policy);
}

static bool is_localhost(const char *name)
{
    const char *dot = strrchr(name, '.');
    return streq(dot ? dot + 1 : name, "localhost");
}

/* A name's address is left out of the message: the sandbox has no business mapping the private network. */
static enum verdict deny(const struct destination *destination, const char *what, bool on_host,
                         struct error *why)
{
    fail(why, ERR_DENIED, "%s was refused: it %s %s, and this sandbox may reach only public ones",
         destination_format(destination, 0).text, destination->is_address ? "is" : "leads to", what);
    const char *name = destination->is_address ? "NAME" : destination->host;
    const char *address = destination->is_address ? destination->host : "IP";
    if (on_host)
        error_hint(why,
                   "for a server on the host, create the sandbox with --host-port %d and connect to "
                   "127.0.0.1:%d without the proxy, or pin a name with --add-host %s:%s",
                   destination->port, destination->port, name, address);
    else
        error_hint(why, "create the sandbox with --add-host %s:%s and connect by that name", name, address);
    return VERDICT_DENY;
}

enum verdict policy_decide(const struct policy *policy, const struct policy_question *question,
                           struct address *address, struct error *why)
{
    const struct destination *destination = question->destination;
    if (question->is_host_port) {
        *address = destination->address;
        return VERDICT_ALLOW;
    }
    if (policy->mode == MODE_NONE) {
        fail(why, ERR_DENIED, "%s was refused: this sandbox has no network (--net none)",
             destination_format(destination, 0).text);
        error_hint(why,
                   "create the sandbox with --net public, or with --host-port PORT for a server on the host");
        return VERDICT_DENY;
    }

    const struct address *candidate = &destination->address;
    if (!destination->is_address) {
        if (address_parse(json_get_string(policy->pins, destination->host, ""), address))
            return VERDICT_ALLOW;
        if (is_localhost(destination->host))
            return deny(destination, address_class_text(ADDRESS_LOOPBACK), true, why);
        if (!question->resolved)
            return VERDICT_RESOLVE;
        candidate = question->resolved;
    }
    enum address_class class = address_classify(candidate);
    if (class != ADDRESS_PUBLIC)
        return deny(destination, address_class_text(class), class == ADDRESS_LOOPBACK, why);
    if (question->is_own)
        return deny(destination, "an address of the host itself", true, why);
    *address = *candidate;
    return VERDICT_ALLOW;
}
