#include "host/server/e2b/e2b_shapes.h"

#include "host/server/e2b/e2b_access.h"
#include "lib/base/strv.h"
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
    TIMEOUT_SECONDS_MAX = 365 * 24 * 3600,
    PAGE_SIZE_DEFAULT = 100,
    NETWORK_RULES_MAX = 256,
    PERIOD_SLACK_SECONDS = 5, /* a caller's "now" is rounded, and a little behind ours */
};

int e2b_unsupported(struct error *err, const char *what, const char *hint)
{
    fail(err, ERR_INVALID_ARGUMENT, "Hutch does not support %s", what);
    err->errnum = ENOSYS;
    return error_hint(err, "%s", hint);
}

int e2b_check_body(const json_t *json, int64_t *lease_ms, struct error *err)
{
    RECORD_FROM(e2b_new_sandbox, body, json);
    RECORD_FROM(e2b_new_network, update, json);
    const struct e2b_network *network = &body.network;
    const struct {
        bool is_asked;
        const char *what, *hint;
    } unsupported[] = {
        {body.autoPause, "pausing on timeout", "call pause() before the timeout"},
        {json_object_size(body.mcp), "E2B's MCP gateway", "`hutch serve` has MCP tools of its own at /mcp"},
        {json_object_size(body.iam), "workload identity tokens", "see `hutch secret`"},
        {json_array_size(body.volumeMounts), "volumes", "the operator can give `hutch serve` --mount"},
        {body.autoResume.enabled || !streq(body.autoResume.policy, "off"), "autoResume", "call connect()"},
        {json_object_size(update.rules ?: network->rules), "network rules that transform requests",
         "see `hutch secret`"},
        {json_object_size(update.egressProxy ?: network->egressProxy), "a proxy for one sandbox",
         "start `hutch serve` with https_proxy"},
        {network->maskRequestHost && *network->maskRequestHost, "maskRequestHost", ""},
        {json_array_size(network->httpsPorts), "httpsPorts", "serve plain HTTP inside"},
        {!network->allowPublicTraffic, "traffic access tokens", "the name from getHost() is itself a secret"},
    };
    FOR_EACH(feature, unsupported)
        if (feature->is_asked)
            return e2b_unsupported(err, feature->what, feature->hint);
    if (body.timeout < 0 || body.timeout > TIMEOUT_SECONDS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "timeout: expected 0 to %d seconds", TIMEOUT_SECONDS_MAX);
    *lease_ms = body.timeout * 1000 ?: 1;
    return 0;
}

/* In the spelling that a sandbox's configuration has, so that lists can be compared. */
static int read_rules(const char *const *given, const char *key, json_t *rules, struct error *err)
{
    for (size_t i = 0; given && given[i]; i++) {
        struct rule rule;
        if (i == NETWORK_RULES_MAX)
            return fail(err, ERR_INVALID_ARGUMENT, "%s: expected a list of up to %d rules", key,
                        NETWORK_RULES_MAX);
        if (rule_parse(streq(given[i], EVERYWHERE) ? "**" : given[i], &rule, err) < 0)
            return error_prefix(err, "%s", key);
        AUTO_JSON json_t *text = json_string(rule.text);
        if (!json_array_has(rules, text))
            json_array_append(rules, text);
    }
    return 0;
}

/*
 * Fills two arrays. At E2B an allow rule is an exception to the deny rules, whereas here deny wins. So a rule
 * that denies everything sets `closed` instead: then `allow` is all that can be reached.
 */
static int read_network(const char *const *allow_out, const char *const *deny_out, json_t *allow,
                        json_t *deny, bool *closed, struct error *err)
{
    AUTO_JSON json_t *everywhere = json_string("**");
    if (read_rules(allow_out, "allowOut", allow, err) < 0 || read_rules(deny_out, "denyOut", deny, err) < 0)
        return -1;
    if ((*closed |= json_array_has(deny, everywhere)))
        json_array_clear(deny);
    if (json_array_size(allow) == 0 || json_array_size(deny) == 0)
        return 0;
    return e2b_unsupported(err, "exceptions to a partial denyOut",
                           "deny " EVERYWHERE ", and allow what is needed");
}

json_t *e2b_start_arguments(const json_t *json, int64_t lease_ms, struct error *err)
{
    RECORD_FROM(e2b_new_sandbox, body, json);
    AUTO_JSON json_t *allow = json_array(), *deny = json_array();
    bool closed = !body.allow_internet_access;
    if (read_network(body.network.allowOut, body.network.denyOut, allow, deny, &closed, err) < 0)
        return NULL;
    const char *mode = closed ? "allowlist" : json_array_size(allow) ? "public" : NULL;
    return json_pack("{sb sI sO* sO* ss* sO* sO* ss*}", "e2b", true, "lease_ms", (json_int_t)lease_ms,
                     "labels", body.metadata, "env", body.envVars, "net", mode, "allow",
                     json_array_size(allow) ? allow : NULL, "deny", json_array_size(deny) ? deny : NULL,
                     "template", streq(body.templateID ?: "", DEFAULT_TEMPLATE) ? NULL : body.templateID);
}

static bool has_internet(const struct network_config *network)
{
    return network && (streq(network->mode, "public") || strv_has(network->allow, "**")) &&
           !strv_has(network->deny, "**");
}

json_t *e2b_network_changes(const struct network_config *network, const json_t *json, struct error *err)
{
    RECORD_FROM(e2b_new_network, body, json);
    AUTO_JSON json_t *allow = json_array(), *deny = json_array();
    bool closes = json_is_false(body.allow_internet_access),
         is_public = network && streq(network->mode, "public");
    if (read_network(body.allowOut, body.denyOut, allow, deny, &closes, err) < 0)
        return NULL;
    /*
     * An update that names nothing is E2B's way to clear every rule. With any other, E2B would clear the
     * denials too, and so open the whole network to one who only named the hosts to allow.
     */
    if (json_object_size(json) > 0 && !body.denyOut) {
        for (const char *const *rule = network ? network->deny : NULL; rule && *rule; rule++)
            if (!streq(*rule, "**"))
                json_array_append_new(deny, json_bytes(*rule));
        closes |= !has_internet(network) && !json_is_true(body.allow_internet_access);
    }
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

static json_int_t cpu_count(const struct sandbox_status *status)
{
    return status->limits.cpus > 0 ? (json_int_t)(status->limits.cpus + 0.999)
                                   : sysconf(_SC_NPROCESSORS_ONLN);
}

static json_int_t memory_size(const struct sandbox_status *status)
{
    return status->limits.memory ?: sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

static json_t *describe_rules(const char *const *rules)
{
    json_t *shown = json_array();
    for (; rules && *rules; rules++)
        json_array_append_new(shown, json_bytes(streq(*rules, "**") ? EVERYWHERE : *rules));
    return shown;
}

bool e2b_is_paused(const struct sandbox_status *status)
{
    return streq(status->state, "paused") || streq(status->state, "stopped");
}

static const char *template_of(const struct sandbox_status *status)
{
    return !*status->template || streq(status->template, "host") ? DEFAULT_TEMPLATE : status->template;
}

json_t *e2b_describe(const struct sandbox_status *status)
{
    const struct network_config *network = status->network;
    /* E2B has no word for a sandbox that is slow to answer, and it must not drop out of a list. */
    const char *state = e2b_is_paused(status) ? "paused" : "running";
    /* A lease that has yet to begin, or is suspended, would end this long from now. */
    int64_t ends = status->lease_ends_ms > 0 ? status->lease_ends_ms : loop_wall_clock() + status->lease_ms;
    return json_pack(
        "{ss ss ss ss ss so so sI sI si so sb s{so so} s{ss sb}}", "sandboxID", status->name, "templateID",
        template_of(status), "clientID", "hutch", "envdVersion", ENVD_VERSION, "state", state, "startedAt",
        e2b_timestamp(e2b_id_time(status->name)), "endAt", e2b_timestamp(ends), "cpuCount", cpu_count(status),
        "memoryMB", memory_size(status) >> 20, "diskSizeMB", 0, "metadata",
        json_incref(status->labels) ?: json_object(), "allowInternetAccess", has_internet(network), "network",
        "allowOut", describe_rules(network ? network->allow : NULL), "denyOut",
        describe_rules(network ? network->deny : NULL), "lifecycle", "onTimeout", "kill", "autoResume",
        false);
}

json_t *e2b_metrics(const struct sandbox_status *status)
{
    if (!status->usage)
        return json_array();
    int64_t now = loop_wall_clock(), age = now - e2b_id_time(status->name);
    double share = (double)status->usage->cpu_ms / (double)((age ?: 1) * cpu_count(status));
    return json_pack("[{so sI sI sf sI sI si si si}]", "timestamp", e2b_timestamp(now), "timestampUnix",
                     (json_int_t)now / 1000, "cpuCount", cpu_count(status), "cpuUsedPct", 100 * share,
                     "memUsed", (json_int_t)status->usage->memory, "memTotal", memory_size(status),
                     "memCache", 0, "diskUsed", 0, "diskTotal", 0);
}

int e2b_period_has_now(const json_t *query, bool *has_now, struct error *err)
{
    RECORD_FROM(e2b_period, period, query);
    int64_t start = 0, end = INT64_MAX, now = loop_wall_clock() / 1000;
    if (period.start && parse_integer(period.start, 0, INT64_MAX, &start, err) < 0)
        return error_prefix(err, "start");
    if (period.end && parse_integer(period.end, 0, INT64_MAX, &end, err) < 0)
        return error_prefix(err, "end");
    *has_now = start <= now + PERIOD_SLACK_SECONDS && end >= now - PERIOD_SLACK_SECONDS;
    return 0;
}

struct filter {
    const struct e2b_listing *asked;
    json_t *metadata; /* [name, value] pairs */
    int64_t started_after, limit;
    bool ascending, running, paused;
};

/* Some SDKs escape the names and values once more than others. */
static bool has_label(const json_t *labels, const json_t *pair)
{
    const char *name = json_string_value(json_array_get(pair, 0));
    const char *wanted = json_string_value(json_array_get(pair, 1));
    AUTO_FREE char *plain = url_decode(wanted, strlen(wanted), false);
    AUTO_FREE char *decoded = url_decode(name, strlen(name), false);
    const char *value = json_get_string(labels, decoded ?: name, json_get_string(labels, name, NULL));
    return value && (streq(wanted, value) || (plain && streq(plain, value)));
}

static bool passes(const struct filter *filter, const struct sandbox_status *status)
{
    const char *id = status->name, *template = filter->asked->template, *after = filter->asked->nextToken;
    if (!e2b_is_id(id) || !(e2b_is_paused(status) ? filter->paused : filter->running) ||
        e2b_id_time(id) < filter->started_after || (template && !streq(template, template_of(status))) ||
        (after && (filter->ascending ? strcmp(id, after) <= 0 : strcmp(id, after) >= 0)))
        return false;
    for (size_t i = 0; i < json_array_size(filter->metadata); i++)
        if (!has_label(status->labels, json_array_get(filter->metadata, i)))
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

/* Clients join them with commas, or repeat the parameter. */
static int choose_states(const char *const *lists, struct filter *filter, struct error *err)
{
    for (; lists && *lists; lists++) {
        AUTO_FREE char *copy = xstrdup(*lists);
        for (char *rest = copy, *state; (state = strsep(&rest, ","));) {
            if (!streq(state, "running") && !streq(state, "paused"))
                return fail(err, ERR_INVALID_ARGUMENT, "state: \"%.100s\" is not running or paused", state);
            *(streq(state, "paused") ? &filter->paused : &filter->running) = true;
        }
    }
    return 0;
}

static int read_filter(const struct e2b_listing *asked, struct filter *filter, struct error *err)
{
    if (!filter->metadata)
        return fail(err, ERR_INVALID_ARGUMENT, "metadata: it has a malformed escape");
    filter->ascending = asked->order && streq(asked->order, "asc");
    if (asked->order && !filter->ascending && !streq(asked->order, "desc"))
        return fail(err, ERR_INVALID_ARGUMENT, "order: \"%.100s\" is not asc or desc", asked->order);
    if (asked->limit && parse_integer(asked->limit, 1, INT32_MAX, &filter->limit, err) < 0)
        return error_prefix(err, "limit");
    return choose_states(asked->state, filter, err)
               ?: asked->startedAfter ? parse_time(asked->startedAfter, &filter->started_after, err)
                                      : 0;
}

json_t *e2b_page(const json_t *statuses, const json_t *query, bool is_old, const char **next,
                 struct error *err)
{
    RECORD_FROM(e2b_listing, asked, query);
    AUTO_FREE char *inner = xasprintf("?%s", asked.metadata ?: "");
    AUTO_JSON json_t *pairs = url_query_pairs(inner);
    /* Unless asked, the older listing has running sandboxes only, and no pages. */
    struct filter filter = {&asked, pairs, .limit = is_old ? INT64_MAX : PAGE_SIZE_DEFAULT,
                            .running = !asked.state, .paused = !asked.state && !is_old};
    if (read_filter(&asked, &filter, err) < 0)
        return NULL;
    json_t *page = json_array();
    *next = NULL;
    for (size_t i = 0, count = json_array_size(statuses); i < count && !*next; i++) {
        RECORD_FROM(sandbox_status, status, json_array_get(statuses, filter.ascending ? i : count - 1 - i));
        if (!passes(&filter, &status))
            continue;
        if (json_array_size(page) < (size_t)filter.limit)
            json_array_append_new(page, e2b_describe(&status));
        else
            *next = json_get_string(json_array_get(page, json_array_size(page) - 1), "sandboxID", NULL);
    }
    return page;
}
