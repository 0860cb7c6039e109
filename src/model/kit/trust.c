/* Only what is listed as harmless passes, so a new option needs --trust until somebody has thought about it.
 */
#include "model/kit/trust.h"

#include "lib/base/text.h"
#include "model/network/rule.h"

static bool always(const char *value)
{
    return true;
}

static bool is_off(const char *value)
{
    return streq(value, "false");
}

static bool has_value(const char *variable)
{
    return strchr(variable, '=');
}

static bool is_local(const char *value)
{
    return streq(value, "local");
}

/* A malformed rule passes, to be refused for what it is. */
static bool is_public_rule(const char *value)
{
    struct rule rule;
    struct error ignored;
    if (rule_parse(value, &rule, &ignored) < 0 || !rule_is_specific(&rule))
        return true;
    if (!*rule.pattern)
        return address_classify(&rule.first) == ADDRESS_PUBLIC;
    const char *dot = strrchr(rule.pattern, '.');
    return !streq(dot ? dot + 1 : rule.pattern, "localhost");
}

static const struct judgement {
    const char *option;
    bool (*is_harmless)(const char *value); /* NULL: never */
    const char *danger;
} judgements[] = {
    {"mount", NULL, "shows the host's files to the sandbox"},
    {"secret", NULL, "lets the sandbox use a secret"},
    {"host_port", NULL, "opens a port of the host to the sandbox"},
    {"add_host", NULL, "can lead a name to a private address or to the host"},
    {"allow", is_public_rule, "opens an address that is not public"},
    {"placement", is_local, "runs the sandbox elsewhere, with your credentials"},
    {"nested", is_off, "exposes more of the host's kernel"},
    {"embed_origin", NULL, "lets another site frame the sandbox's pages"},
    {"public_url", NULL, "sends the tokens in the sandbox's links to that server"},
    {"profile_id", NULL, "opens a browser profile with its logins"},
    {"env", has_value, "takes its value from your environment"},
    {"kit_arg", has_value, "takes its value from your environment"},
    {"shared_control", is_off, "lets the agent act while a person is at the screen"},
    {"runtime_class", NULL, "chooses how the cluster isolates the sandbox"},
    {"template", always},
    {"kit", always},
    {"ttl_ms", always},
    {"net", always},
    {"deny", always},
    {"memory", always},
    {"cpus", always},
    {"pids", always},
    {"live", always},
    {"url", always},
    {"size", always},
    {"engine", always},
    {"profile_mode", always},
    {"record_video", always},
    {"no_downloads", always},
    {"folder", always},
};

int recipe_check_trust(const char *option, const char *value, struct error *err)
{
    const char *danger = "may reach beyond the sandbox";
    FOR_EACH(judgement, judgements) {
        if (!streq(judgement->option, option))
            continue;
        if (judgement->is_harmless && judgement->is_harmless(value))
            return 0;
        danger = judgement->danger;
    }
    return fail(err, ERR_DENIED, "a file cannot ask for %s \"%.300s\": it %s", option, value, danger);
}
