/* Stopping and removing sandboxes, their leases, and stopping the services in them. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/repo/work.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"

enum {
    SERVICE_STOP_MS = 60000
};

static json_t *describe_removed(const char *name)
{
    return json_pack("{s:s, s:s}", "name", name, "state", "gone");
}

static void print_lines(const char *label, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        output_text("  %s %s\n", label, json_string_value(json_array_get(lines, i)) ?: "?");
}

/* `facts` are `ended`, and for a sandbox that outlives its browser `left`. */
static int report_stopped(const char *name, const char *headline, json_t *facts)
{
    struct error err;
    AUTO_JSON json_t *status = NULL;
    /* The sandbox of a `run` ends with it, and an untouched one with its browser. */
    bool is_gone = sandbox_check_absent(name, &err) == 0;
    if (output_is_json()) {
        if (is_gone)
            status = describe_removed(name);
        else if (sandbox_status(name, &status, &err) < 0)
            return output_failure(&err);
        json_object_update(status, facts);
        return output_json(status);
    }
    output_text("%s %s\n", is_gone ? "removed" : headline, name);
    print_lines("had to end", json_object_get(facts, "ended"));
    if (json_array_size(json_object_get(facts, "left")) > 0) {
        output_text("kept %s, with its files\n", name);
        print_lines("it holds", json_object_get(facts, "left"));
        output_text("`hutch start %s` makes it yours; otherwise `hutch prune` offers to clear it\n", name);
    }
    return 0;
}

int cli_stop(json_t *arguments)
{
    struct error err;
    const char *name = json_get_string(arguments, "name", NULL);
    json_t *ended;
    if (sandbox_stop_within(name, json_get_integer(arguments, "timeout_ms", STOP_GRACE_MS), &ended, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *facts = json_pack("{s:o}", "ended", ended);
    return report_stopped(name, "stopped", facts);
}

/* Each name is tried, whatever became of the others. */
int cli_rm(json_t *arguments)
{
    bool force = json_get_bool(arguments, "force");
    AUTO_JSON json_t *names = json_pack("[O]", json_object_get(arguments, "name")), *results = json_array();
    json_array_extend(names, json_object_get(arguments, "more"));
    int status = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        struct error err;
        bool is_absent = sandbox_check_absent(name, &err) == 0;
        if ((force || repo_check_removal(name, &err) == 0) && sandbox_remove(name, force, &err) == 0) {
            json_array_append_new(results, describe_removed(name));
            if (!output_is_json())
                output_text("%s %s\n", is_absent ? "there was no sandbox" : "removed", name);
        } else if (output_is_json() && json_array_size(names) > 1) {
            json_array_append_new(results,
                                  json_pack("{s:s, s:o}", "name", name, "error", error_to_json(&err)));
            status = EXIT_FAILURE;
        } else {
            status = output_failure(&err);
        }
    }
    if (!output_is_json() || json_array_size(results) == 0)
        return status;
    return output_json(json_array_size(names) > 1 ? results : json_array_get(results, 0)) ?: status;
}

/* Removes a sandbox that was made for the browser, unless anything was left in it. No start comes between. */
static int release(const char *name, json_t *facts, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *result = NULL;
    if (site_open_locked(&site, name, false, SERVICE_STOP_MS / 1000, err) < 0 || site_load(&site, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!streq(json_get_string(site.config, "made_for", ""), "browser"))
        return 0;
    if (client_ask(name, "release", NULL, SERVICE_STOP_MS, &result, err) < 0)
        return error_prefix(err, "the browser has stopped, and sandbox \"%s\" stays", name);
    json_t *left = json_object_get(result, "left");
    return json_array_size(left) > 0 ? json_object_set(facts, "left", left) : site_remove(&site, false, err);
}

static bool is_stopped(const char *name, const char *service)
{
    AUTO_JSON json_t *status = NULL;
    sandbox_status(name, &status, &(struct error){0});
    const json_t *entry = json_object_get(json_object_get(status, "services"), service);
    return !streq(json_get_string(status, "state", ""), "unreachable") &&
           streq(json_get_string(entry, "status", "stopped"), "stopped");
}

static int stop_service(const char *service, json_t *arguments)
{
    struct error err;
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, json_get_string(arguments, "name", NULL), &err) < 0)
        return output_failure(&err);
    AUTO_FREE char *headline = xasprintf(
        !output_is_json() && is_stopped(site.name, service) ? "no %s was running in" : "stopped the %s in",
        service);
    AUTO_FREE char *operation = xasprintf("%s_stop", service);
    AUTO_JSON json_t *result = NULL;
    const struct placement *placement = site_placement(&site, &err);
    if (!placement || (client_ask(site.name, operation, arguments, SERVICE_STOP_MS, &result, &err) < 0 &&
                       placement->is_running(&site)))
        return output_failure(&err);
    AUTO_JSON json_t *facts =
        json_pack("{s:o}", "ended", json_incref(json_object_get(result, "ended")) ?: json_array());
    if (result && streq(service, "browser") && release(site.name, facts, &err) < 0)
        return output_failure(&err);
    return report_stopped(site.name, headline, facts);
}

int cli_renew(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *result = NULL;
    if (sandbox_renew(json_get_string(arguments, "name", NULL), arguments, &result, &err) < 0)
        return output_failure(&err);
    return output_json(result);
}

int cli_lease_end(json_t *arguments)
{
    struct error err;
    const char *name = json_get_string(arguments, "name", NULL);
    return sandbox_end_lease(name, &err) < 0 ? output_failure(&err) : report_stopped(name, "stopped", NULL);
}

int cli_ide_stop(json_t *arguments)
{
    return stop_service("ide", arguments);
}

int cli_desktop_stop(json_t *arguments)
{
    return stop_service("desktop", arguments);
}

int cli_browser_stop(json_t *arguments)
{
    return stop_service("browser", arguments);
}
