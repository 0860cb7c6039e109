#include "host/server/e2b/e2b_shapes.h"

#include "host/server/e2b/e2b_access.h"
#include "lib/base/text.h"
#include "lib/http/url.h"
#include "lib/io/loop.h"
#include "model/network/rule.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

/* It tells the SDKs which features to use. */
#define ENVD_VERSION "0.6.4"
#define DEFAULT_TEMPLATE "base"
#define EVERYWHERE "0.0.0.0/0"

enum {
    TIMEOUT_SECONDS = 300,
    TIMEOUT_SECONDS_MAX = 365 * 24 * 3600,
    PAGE_SIZE_DEFAULT = 100,
    NETWORK_RULES_MAX = 256,
    PERIOD_SLACK_SECONDS = 5, /* a caller's "now" is rounded, and a little behind ours */
};

static const struct {
    const char *key, *what, *hint;
} unsupported[] = {
    {"autoPause", "pausing on timeout", "call pause() before the timeout"},
    {"mcp", "E2B's MCP gateway", "`hutch serve` has MCP tools of its own at /mcp"},
    {"iam", "workload identity tokens", "see `hutch secret`"},
    {"volumeMounts", "volumes", "the operator can give `hutch serve` --mount"},
    {"rules", "network rules that transform requests", "see `hutch secret`"},
    {"egressProxy", "a proxy for one sandbox", "start `hutch serve` with https_proxy"},
    {"maskRequestHost", "maskRequestHost", ""},
    {"httpsPorts", "httpsPorts", "serve plain HTTP inside"},
};

int e2b_unsupported(struct error *err, const char *what, const char *hint)
{
    fail(err, ERR_INVALID_ARGUMENT, "Hutch does not support %s", what);
    err->errnum = ENOSYS;
    return error_hint(err, "%s", hint);
}

int e2b_check_supported(const json_t *object, struct error *err)
{
    FOR_EACH(feature, unsupported) {
        const json_t *value = json_object_get(object, feature->key);
        if (json_is_true(value) || json_object_size(value) || json_array_size(value) ||
            json_string_length(value))
            return e2b_unsupported(err, feature->what, feature->hint);
    }
    const json_t *resume = json_object_get(object, "autoResume");
    if (json_get_bool(resume, "enabled") || !streq(json_get_string(resume, "policy", "off"), "off"))
        return e2b_unsupported(err, "autoResume", "call connect()");
    if (json_is_false(json_object_get(object, "allowPublicTraffic")))
        return e2b_unsupported(err, "traffic access tokens", "the name from getHost() is itself a secret");
    return 0;
}

int e2b_lease(const json_t *body, int64_t *milliseconds, struct error *err)
{
    int64_t seconds = json_get_integer(body, "timeout", TIMEOUT_SECONDS);
    if (seconds < 0 || seconds > TIMEOUT_SECONDS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "timeout: expected 0 to %d seconds", TIMEOUT_SECONDS_MAX);
    *milliseconds = seconds * 1000 ?: 1;
    return 0;
}

static bool has_text(const json_t *array, const char *text)
{
    AUTO_JSON json_t *item = json_string(text);
    return json_array_has(array, item);
}

/* In the spelling that a sandbox's configuration has, so that lists can be compared. */
static int read_rules(const json_t *network, const char *key, json_t *rules, struct error *err)
{
    const json_t *given = json_object_get(network, key);
    if (json_array_size(given) > NETWORK_RULES_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "%s: expected a list of up to %d rules", key,
                    NETWORK_RULES_MAX);
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *text = json_string_value(json_array_get(given, i)) ?: "";
        struct rule rule;
        if (rule_parse(streq(text, EVERYWHERE) ? "**" : text, &rule, err) < 0)
            return error_prefix(err, "%s", key);
        if (!has_text(rules, rule.text))
            json_array_append_new(rules, json_string(rule.text));
    }
    return 0;
}

/*
 * Gives {"allow", "deny", "closed"}. At E2B an allow rule is an exception to the deny rules, whereas here
 * deny wins. So a rule that denies everything becomes `closed`: then `allow` is all that can be reached.
 */
static json_t *read_network(const json_t *body, const json_t *network, struct error *err)
{
    AUTO_JSON json_t *allow = json_array(), *deny = json_array();
    if (e2b_check_supported(network, err) < 0 || read_rules(network, "allowOut", allow, err) < 0 ||
        read_rules(network, "denyOut", deny, err) < 0)
        return NULL;
    if (json_is_false(json_object_get(body, "allow_internet_access")) || has_text(deny, "**"))
        return json_pack("{s:O, s:[], s:b}", "allow", allow, "deny", "closed", true);
    if (json_array_size(allow) == 0 || json_array_size(deny) == 0)
        return json_pack("{s:O, s:O}", "allow", allow, "deny", deny);
    e2b_unsupported(err, "exceptions to a partial denyOut", "deny " EVERYWHERE ", and allow what is needed");
    return NULL;
}

json_t *e2b_start_arguments(const json_t *body, struct error *err)
{
    int64_t lease_ms = 0;
    if (e2b_lease(body, &lease_ms, err) < 0)
        return NULL;
    AUTO_JSON json_t *rules = read_network(body, json_object_get(body, "network"), err);
    if (!rules)
        return NULL;
    const char *mode = json_get_bool(rules, "closed")                         ? "allowlist"
                       : json_array_size(json_object_get(rules, "allow")) > 0 ? "public"
                                                                              : NULL;
    json_t *arguments =
        json_pack("{s:b, s:I, s:O*, s:O*, s:s*}", "e2b", true, "lease_ms", (json_int_t)lease_ms, "labels",
                  json_object_get(body, "metadata"), "env", json_object_get(body, "envVars"), "net", mode);
    const char *list;
    json_t *value;
    json_object_foreach(rules, list, value)
        if (json_array_size(value) > 0)
            json_object_set(arguments, list, value);
    if (!streq(json_get_string(body, "templateID", ""), DEFAULT_TEMPLATE))
        json_object_set(arguments, "template", json_object_get(body, "templateID"));
    return arguments;
}

static bool has_internet(const json_t *network)
{
    return (streq(json_get_string(network, "mode", ""), "public") ||
            has_text(json_object_get(network, "allow"), "**")) &&
           !has_text(json_object_get(network, "deny"), "**");
}

/* E2B would clear them, and so open the whole network to one who only named the hosts to allow. */
static void keep_denials(const json_t *network, const json_t *body, json_t *rules)
{
    size_t index;
    json_t *rule;
    json_array_foreach(json_object_get(network, "deny"), index, rule)
        if (!streq(json_string_value(rule) ?: "", "**"))
            json_array_append(json_object_get(rules, "deny"), rule);
    if (!has_internet(network) && !json_get_bool(body, "allow_internet_access"))
        json_object_set_new(rules, "closed", json_true());
}

json_t *e2b_network_changes(const json_t *network, const json_t *body, struct error *err)
{
    AUTO_JSON json_t *rules = read_network(body, body, err);
    if (!rules)
        return NULL;
    /* An update that names nothing is E2B's way to clear every rule. */
    if (json_object_size(body) > 0 && !json_object_get(body, "denyOut"))
        keep_denials(network, body, rules);
    json_t *allow = json_object_get(rules, "allow"), *deny = json_object_get(rules, "deny");
    bool is_public = streq(json_get_string(network, "mode", ""), "public"),
         closes = json_get_bool(rules, "closed");
    if (is_public && closes && json_array_size(allow) > 0) {
        e2b_unsupported(err, "an allow list for a sandbox that was created with internet access",
                        "create it with allowInternetAccess: false");
        return NULL;
    }
    /* The mode is fixed, so a rule for everything stands in for the other one. */
    if (is_public == closes)
        json_array_append_new(closes ? deny : allow, json_string("**"));
    return json_pack("{s:O, s:O}", "allow", allow, "deny", deny);
}

json_t *e2b_timestamp(int64_t milliseconds)
{
    time_t seconds = milliseconds / 1000;
    struct tm parts;
    char text[32];
    if (milliseconds < 0 || !gmtime_r(&seconds, &parts) || parts.tm_year + 1900 > 9999 ||
        !strftime(text, sizeof(text), "%FT%T", &parts))
        return NULL;
    return json_sprintf("%s.%03dZ", text, (int)(milliseconds % 1000));
}

static json_int_t cpu_count(const json_t *status)
{
    double limit = json_number_value(json_object_get(json_object_get(status, "limits"), "cpus"));
    return limit > 0 ? (json_int_t)(limit + 0.999) : sysconf(_SC_NPROCESSORS_ONLN);
}

static json_int_t memory_size(const json_t *status)
{
    return json_get_integer(json_object_get(status, "limits"), "memory",
                            sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

static json_t *describe_rules(const json_t *rules)
{
    json_t *shown = json_array(), *rule;
    size_t index;
    json_array_foreach(rules, index, rule)
        json_array_append_new(shown, streq(json_string_value(rule) ?: "", "**") ? json_string(EVERYWHERE)
                                                                                : json_incref(rule));
    return shown;
}

bool e2b_is_paused(const json_t *status)
{
    const char *state = json_get_string(status, "state", "");
    return streq(state, "paused") || streq(state, "stopped");
}

/* E2B has no word for a sandbox that is slow to answer, and it must not drop out of a list. */
static const char *state_of(const json_t *status)
{
    return e2b_is_paused(status) ? "paused" : "running";
}

static const char *template_of(const json_t *status)
{
    const char *template = json_get_string(status, "template", "");
    return !*template || streq(template, "host") ? DEFAULT_TEMPLATE : template;
}

json_t *e2b_describe(const json_t *status)
{
    const char *id = json_get_string(status, "name", "");
    const json_t *network = json_object_get(status, "network");
    /* A lease that has yet to begin, or is suspended, would end this long from now. */
    int64_t ends = json_get_integer(status, "lease_ends_ms", 0)
                       ?: loop_wall_clock() + json_get_integer(status, "lease_ms", 0);
    return json_pack(
        "{ss ss ss ss ss so so sI sI si so sb s{so so} s{ss sb}}", "sandboxID", id, "templateID",
        template_of(status), "clientID", "hutch", "envdVersion", ENVD_VERSION, "state", state_of(status),
        "startedAt", e2b_timestamp(e2b_id_time(id)), "endAt", e2b_timestamp(ends), "cpuCount",
        cpu_count(status), "memoryMB", memory_size(status) >> 20, "diskSizeMB", 0, "metadata",
        json_incref(json_object_get(status, "labels")) ?: json_object(), "allowInternetAccess",
        has_internet(network), "network", "allowOut", describe_rules(json_object_get(network, "allow")),
        "denyOut", describe_rules(json_object_get(network, "deny")), "lifecycle", "onTimeout", "kill",
        "autoResume", false);
}

json_t *e2b_metrics(const json_t *status)
{
    const json_t *usage = json_object_get(status, "usage");
    if (!usage)
        return json_array();
    int64_t now = loop_wall_clock(), age = now - e2b_id_time(json_get_string(status, "name", ""));
    double share = (double)json_get_integer(usage, "cpu_ms", 0) / (double)((age ?: 1) * cpu_count(status));
    return json_pack("[{so sI sI sf sI sI si si si}]", "timestamp", e2b_timestamp(now), "timestampUnix",
                     (json_int_t)now / 1000, "cpuCount", cpu_count(status), "cpuUsedPct", 100 * share,
                     "memUsed", (json_int_t)json_get_integer(usage, "memory", 0), "memTotal",
                     memory_size(status), "memCache", 0, "diskUsed", 0, "diskTotal", 0);
}

int e2b_period_has_now(const char *target, bool *has_now, struct error *err)
{
    AUTO_FREE char *from = url_query(target, "start"), *to = url_query(target, "end");
    int64_t start = 0, end = INT64_MAX, now = loop_wall_clock() / 1000;
    if (from && parse_integer(from, 0, INT64_MAX, &start, err) < 0)
        return error_prefix(err, "start");
    if (to && parse_integer(to, 0, INT64_MAX, &end, err) < 0)
        return error_prefix(err, "end");
    *has_now = start <= now + PERIOD_SLACK_SECONDS && end >= now - PERIOD_SLACK_SECONDS;
    return 0;
}

struct filter {
    json_t *metadata; /* [name, value] pairs */
    const char *states, *template, *after_id;
    int64_t started_after, limit;
    bool ascending;
};

/* Some SDKs escape the names and values once more than others. */
static bool is_spelling_of(const char *asked, const char *text)
{
    AUTO_FREE char *decoded = url_decode(asked, strlen(asked), false);
    return streq(asked, text) || (decoded && streq(decoded, text));
}

static bool has_label(const json_t *status, const json_t *pair)
{
    const char *name = json_string_value(json_array_get(pair, 0));
    AUTO_FREE char *decoded = url_decode(name, strlen(name), false);
    const json_t *labels = json_object_get(status, "labels");
    const char *value = json_get_string(labels, decoded ?: name, json_get_string(labels, name, NULL));
    return value && is_spelling_of(json_string_value(json_array_get(pair, 1)), value);
}

static bool passes(const struct filter *filter, const json_t *status)
{
    const char *id = json_get_string(status, "name", ""), *state = state_of(status);
    if (!e2b_is_id(id) || !strstr(filter->states, state) || e2b_id_time(id) < filter->started_after ||
        (filter->template && !streq(filter->template, template_of(status))) ||
        (filter->after_id &&
         (filter->ascending ? strcmp(id, filter->after_id) <= 0 : strcmp(id, filter->after_id) >= 0)))
        return false;
    for (size_t i = 0; i < json_array_size(filter->metadata); i++)
        if (!has_label(status, json_array_get(filter->metadata, i)))
            return false;
    return true;
}

static int parse_time(const char *text, int64_t *milliseconds, struct error *err)
{
    struct tm parts = {0}, zone = {0};
    char *rest = strptime(text, "%Y-%m-%dT%T", &parts);
    double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
    if (!rest || !(rest = strptime(rest, "%z", &zone)) || *rest || fraction >= 1)
        return fail(err, ERR_INVALID_ARGUMENT, "startedAfter: expected a time such as 2030-01-31T12:00:00Z");
    *milliseconds = (timegm(&parts) - zone.tm_gmtoff) * 1000 + (int64_t)(fraction * 1000 + 0.5);
    return 0;
}

/* Clients join them with commas, or repeat the parameter. NULL if there is none. */
static char *wanted_states(const char *target)
{
    AUTO_JSON json_t *pairs = url_query_pairs(target);
    struct buf states = {0};
    size_t index, count = 0;
    json_t *pair;
    json_array_foreach(pairs, index, pair)
        if (streq(json_string_value(json_array_get(pair, 0)) ?: "", "state"))
            buf_printf(&states, "%s%s", count++ ? "," : "",
                       json_string_value(json_array_get(pair, 1)) ?: "?");
    return count ? buf_take(&states) : NULL;
}

static int check_choices(const char *states, const char *order, struct error *err)
{
    AUTO_FREE char *copy = states ? xstrdup(states) : NULL;
    char *rest = copy;
    for (const char *state; (state = strsep(&rest, ","));)
        if (!streq(state, "running") && !streq(state, "paused"))
            return fail(err, ERR_INVALID_ARGUMENT, "state: \"%.100s\" is not running or paused", state);
    if (order && !streq(order, "asc") && !streq(order, "desc"))
        return fail(err, ERR_INVALID_ARGUMENT, "order: \"%.100s\" is not asc or desc", order);
    return 0;
}

json_t *e2b_page(const json_t *statuses, const char *target, const char **next, struct error *err)
{
    AUTO_FREE char *metadata = url_query(target, "metadata"), *states = wanted_states(target);
    AUTO_FREE char *template = url_query(target, "template"), *token = url_query(target, "nextToken");
    AUTO_FREE char *order = url_query(target, "order"), *limit = url_query(target, "limit");
    AUTO_FREE char *since = url_query(target, "startedAfter"), *inner = xasprintf("?%s", metadata ?: "");
    AUTO_JSON json_t *pairs = url_query_pairs(inner);
    /* Unless asked, the older listing has running sandboxes only, and no pages. */
    bool is_old = !after_prefix(target, "/v2/");
    struct filter filter = {
        pairs, states ?: is_old ? "running" : "running,paused", template,
        token, .limit = is_old ? INT64_MAX : PAGE_SIZE_DEFAULT, .ascending = order && streq(order, "asc")};
    if ((!pairs && fail(err, ERR_INVALID_ARGUMENT, "metadata: it has a malformed escape")) ||
        check_choices(states, order, err) < 0 ||
        (limit && parse_integer(limit, 1, INT32_MAX, &filter.limit, err) < 0 && error_prefix(err, "limit")) ||
        (since && parse_time(since, &filter.started_after, err) < 0))
        return NULL;
    json_t *page = json_array();
    *next = NULL;
    for (size_t i = 0, count = json_array_size(statuses); i < count && !*next; i++) {
        const json_t *status = json_array_get(statuses, filter.ascending ? i : count - 1 - i);
        if (!passes(&filter, status))
            continue;
        if (json_array_size(page) < (size_t)filter.limit)
            json_array_append_new(page, e2b_describe(status));
        else
            *next = json_get_string(json_array_get(page, json_array_size(page) - 1), "sandboxID", NULL);
    }
    return page;
}
