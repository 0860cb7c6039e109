/* Stopping and removing sandboxes, their leases, and stopping the services in them. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/repo/work.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/status.h"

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

/* `ended` had to be cut short, and `left` is why a sandbox outlives its browser. Either may be NULL. */
static int report_stopped(const char *name, const char *headline, json_t *ended, json_t *left,
                          struct error *err)
{
    AUTO_JSON json_t *status = NULL;
    /* The sandbox of a `run` ends with it, and an untouched one with its browser. */
    bool is_gone = sandbox_check_absent(name, err) == 0;
    if (output_is_json()) {
        if (is_gone)
            status = describe_removed(name);
        else if (sandbox_status(name, &status, err) < 0)
            return -1;
        json_object_update_new(status, json_pack("{s:O*, s:O*}", "ended", ended, "left", left));
        return output_json(status);
    }
    output_text("%s %s\n", is_gone ? "removed" : headline, name);
    print_lines("had to end", ended);
    if (left) {
        output_text("kept %s, with its files\n", name);
        print_lines("it holds", left);
        output_text("`hutch start %s` makes it yours; otherwise `hutch prune` offers to clear it\n", name);
    }
    return 0;
}

int cli_stop(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *ended = NULL;
    RECORD_FROM(args_stop, args, arguments);
    if (sandbox_stop_within(args.name, args.timeout_ms, &ended, err) < 0)
        return -1;
    return report_stopped(args.name, "stopped", ended, NULL, err);
}

/* Each name is tried, whatever became of the others. */
int cli_rm(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_rm, args, arguments);
    AUTO_JSON json_t *results = json_array();
    bool force = args.force, has_several = args.more && *args.more;
    int status = 0;
    const char *const *more = args.more;
    for (const char *name = args.name; name; name = more ? *more++ : NULL) {
        bool is_absent = sandbox_check_absent(name, err) == 0;
        if ((force || repo_check_removal(name, err) == 0) && sandbox_remove(name, force, err) == 0) {
            json_array_append_new(results, describe_removed(name));
            output_text("%s %s\n", is_absent ? "there was no sandbox" : "removed", name);
        } else if (output_is_json() && has_several) {
            json_array_append_new(results,
                                  json_pack("{s:s, s:o}", "name", name, "error", error_to_json(err)));
            status = EXIT_FAILURE;
        } else {
            status = output_failure(err);
        }
    }
    if (!output_is_json() || json_array_size(results) == 0)
        return status;
    return output_json(has_several ? results : json_array_get(results, 0)) ?: status;
}

/* Removes a sandbox that was made for the browser, unless anything was left in it. No start comes between. */
static int release(const char *name, json_t **left, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *result = NULL;
    if (site_open_locked(&site, name, false, SERVICE_STOP_MS / 1000, err) < 0 || site_load(&site, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (!streq(site.settings->made_for ?: "", "browser"))
        return 0;
    if (client_ask(name, "release", NULL, SERVICE_STOP_MS, &result, err) < 0)
        return error_prefix(err, "the browser has stopped, and sandbox \"%s\" stays", name);
    json_t *found = json_object_get(result, "left");
    *left = json_array_size(found) > 0 ? json_incref(found) : NULL;
    return *left ? 0 : site_remove(&site, false, err);
}

static bool is_stopped(const char *name, const char *service)
{
    AUTO_JSON json_t *answer = NULL;
    sandbox_status(name, &answer, IGNORE_ERROR);
    RECORD_FROM(sandbox_status, status, answer);
    AUTO_RECORD struct service_status entry;
    status_find_service(&status, service, &entry);
    return !streq(status.state, "unreachable") && streq(entry.status, "stopped");
}

int cli_stop_service(const char *service, json_t *arguments, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_browser_stop, args, arguments);
    if (site_read(&site, args.name, err) < 0)
        return -1;
    AUTO_FREE char *headline = xasprintf(
        !output_is_json() && is_stopped(site.name, service) ? "no %s was running in" : "stopped the %s in",
        service);
    AUTO_FREE char *operation = xasprintf("%s_stop", service);
    AUTO_JSON json_t *result = NULL;
    const struct placement *placement = site_placement(&site, err);
    if (!placement || (client_ask(site.name, operation, arguments, SERVICE_STOP_MS, &result, err) < 0 &&
                       placement->is_running(&site)))
        return -1;
    AUTO_JSON json_t *ended = json_incref(json_object_get(result, "ended")) ?: json_array(), *left = NULL;
    if (result && streq(service, "browser") && release(site.name, &left, err) < 0)
        return -1;
    return report_stopped(site.name, headline, ended, left, err);
}

int cli_renew(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    RECORD_FROM(args_renew, args, arguments);
    if (sandbox_renew(args.name, arguments, &result, err) < 0)
        return -1;
    return output_json(result);
}

int cli_lease_end(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_lease_end, args, arguments);
    return sandbox_end_lease(args.name, err) < 0 ? -1 : report_stopped(args.name, "stopped", NULL, NULL, err);
}
